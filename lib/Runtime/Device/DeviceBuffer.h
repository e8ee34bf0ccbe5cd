//===- DeviceBuffer.h - Memory on an accelerator ----------------*- C++ -*-===//

#ifndef QRT_DEVICE_DEVICEBUFFER_H
#define QRT_DEVICE_DEVICEBUFFER_H

#include "Common/Context.h"
#include "Device/DeviceApi.h"

namespace qrt {

class DeviceContext;

/// May outlive the context that allocated it.
class DeviceBuffer {
public:
  DeviceBuffer() = default;
  DeviceBuffer(const DeviceBuffer &) = delete;
  DeviceBuffer &operator=(const DeviceBuffer &) = delete;
  ~DeviceBuffer() { release(); }

  /// Replaces the memory. The context's device must be the current one.
  qrt_status allocate(DeviceContext &context, int64_t bytes);
  /// Replaces the memory by a copy of `source`, and waits for it.
  qrt_status upload(DeviceContext &context, const void *source, int64_t bytes);
  /// The same for a tensor in host memory. Does nothing if it is null.
  qrt_status upload(DeviceContext &context, const qrt_tensor *source);
  void release();

  /// Null if there are no bytes.
  template <typename T = char>
  T *data() const {
    return static_cast<T *>(memory);
  }
  int64_t size() const { return capacity; }

private:
  const DeviceApi *api = nullptr;
  int32_t device = 0;
  void *memory = nullptr;
  int64_t capacity = 0;
};

} // namespace qrt

#endif // QRT_DEVICE_DEVICEBUFFER_H

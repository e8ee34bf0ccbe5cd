//===- DeviceApi.h - What a vendor's runtime provides -----------*- C++ -*-===//

#ifndef QRT_DEVICE_DEVICEAPI_H
#define QRT_DEVICE_DEVICEAPI_H

#include <cstddef>
#include <cstdint>

namespace qrt {

/// Each call returns 0, or one of the vendor's error codes.
struct DeviceApi {
  int (*currentDevice)(int32_t &device);
  int (*selectDevice)(int32_t device);
  /// Gives memory of the current device, aligned to kDeviceAlignment.
  int (*allocate)(void *&memory, size_t bytes);
  int (*release)(void *memory);
  /// A copy may ignore the stream, and finish before it returns.
  int (*upload)(void *target, const void *source, size_t bytes, void *stream);
  int (*download)(void *target, const void *source, size_t bytes, void *stream);
  int (*synchronize)(void *stream);
  /// Whether the stream records its work into a graph instead of running it.
  /// Null if it never does.
  int (*isCapturing)(void *stream, bool &result);
  /// Never gives null.
  const char *(*describe)(int code);
  int outOfMemoryCode;
};

constexpr int64_t kDeviceAlignment = 256;

/// Makes a device the thread's current one, and restores the caller's.
class DeviceScope {
public:
  DeviceScope(const DeviceApi &api, int32_t device) : api(api) {
    code = api.currentDevice(previous);
    if (code != 0 || previous == device)
      return;
    code = api.selectDevice(device);
    hasSwitched = code == 0;
  }
  DeviceScope(const DeviceScope &) = delete;
  DeviceScope &operator=(const DeviceScope &) = delete;
  ~DeviceScope() {
    if (hasSwitched)
      api.selectDevice(previous);
  }

  int error() const { return code; }

private:
  const DeviceApi &api;
  int32_t previous = 0;
  int code = 0;
  bool hasSwitched = false;
};

} // namespace qrt

#endif // QRT_DEVICE_DEVICEAPI_H

//===- DeviceContext.h - A stream, its scratch and its errors ---*- C++ -*-===//

#ifndef QRT_DEVICE_DEVICECONTEXT_H
#define QRT_DEVICE_DEVICECONTEXT_H

#include "Common/Buffer.h"
#include "Common/Checker.h"
#include "Common/Sizes.h"
#include "Device/DeviceBuffer.h"

#include <memory>

namespace qrt {

/// What a kernel may write to DeviceContext::fault.
enum class Fault : int32_t { None, RowIndex, ExpertChoice };

struct Faults {
  Fault kind = Fault::None;
  const char *message = nullptr;
};

using WorkspacePlan = MemoryPlan<kDeviceAlignment>;

/// Each accelerator's runtime derives its context from this.
class DeviceContext : public qrt_context {
public:
  using Options = qrt_device_options;

  DeviceContext(const RuntimeId &id, const DeviceApi &api) : api(api) {
    runtime = id;
  }

  /// Takes `options`, which may be null. Does not touch the device.
  qrt_status configure(const qrt_device_options *options);
  /// Checks the context's device against the `count` that there are.
  qrt_status checkDeviceNumber(int64_t count);
  /// Gives kernels a place for their faults, on the current device.
  qrt_status allocateFaults();
  /// Enables `run`.
  void open() { isOpen = true; }

  /// Returns body(), with the context's device as the current one.
  template <typename Body>
  qrt_status run(Body body) {
    // The message of the failed creation stays.
    if (!isOpen)
      return QRT_DEVICE_ERROR;
    skipsWork = onlyMeasures;
    DeviceScope scope(api, device);
    QRT_TRY(check(scope.error(), "select the device"));
    return body();
  }

  /// Layers are prepared even by a context that only measures.
  qrt_status beginPreparing() {
    skipsWork = false;
    return checkNotCapturing();
  }

  /// Turns a vendor's code into a status and the message
  /// "<call>: cannot <action>: <why> (error <code>)".
  qrt_status check(int code, const char *action);

  qrt_status wait() {
    return check(api.synchronize(stream), "finish the stream's work");
  }
  /// Waits, then reports and clears the fault.
  qrt_status synchronize();
  /// Fails during a capture, which allocating or waiting would invalidate.
  qrt_status checkNotCapturing();

  /// These copy after the queued work, and wait for the copy.
  qrt_status upload(void *target, const void *source, int64_t bytes) {
    return transfer(api.upload, "upload", target, source, bytes);
  }
  qrt_status download(void *target, const void *source, int64_t bytes) {
    return transfer(api.download, "download", target, source, bytes);
  }

  /// Gives the workspace, which lasts until the next call. A context that only
  /// measures gives null.
  qrt_status reserve(const WorkspacePlan &plan, char *&base);
  /// The same for a vendor's operator, whose needs show only once the call's
  /// `reserved` bytes are in use. Those stay in place.
  qrt_status reserveScratch(int64_t reserved, int64_t bytes, char *&base);
  int64_t neededWorkspace() const { return neededBytes; }

  /// On the device.
  Fault *fault() const { return &faultWord.data<Faults>()->kind; }
  /// On the device: the host address of a generated kernel's message.
  const char **faultMessage() const {
    return &faultWord.data<Faults>()->message;
  }

  /// Gives the buffers of a lowered model. Growing discards their contents.
  qrt_status reserveArena(int64_t bytes, void *&base);
  bool isInArena(const void *data) const;

  const DeviceApi &api;
  void *stream = nullptr;
  bool onlyMeasures = false;
  /// Whether the current call only measures, so that it must queue nothing.
  bool skipsWork = false;

private:
  /// A workspace. One that a graph has captured is kept when it is outgrown.
  struct Workspace : Allocated {
    DeviceBuffer memory;
    bool isCaptured = false;
    std::unique_ptr<Workspace> outgrown;
  };

  qrt_status transfer(decltype(DeviceApi::upload) copy, const char *action,
                      void *target, const void *source, int64_t bytes);
  qrt_status queryCapture(bool &isCapturing);
  qrt_status grow(std::unique_ptr<Workspace> &space, int64_t bytes);
  qrt_status reserveIn(std::unique_ptr<Workspace> &space, int64_t offset,
                       int64_t bytes, char *&base);
  qrt_status reserveOwn(std::unique_ptr<Workspace> &space, int64_t bytes);

  bool isOpen = false;
  DeviceBuffer faultWord;
  std::unique_ptr<Workspace> own, scratch, arena;
  char *given = nullptr;
  int64_t givenBytes = 0;
  int64_t neededBytes = 0;
};

/// Uploads `count` values, which start as zeros and which `fill` writes.
template <typename T, typename Fill>
qrt_status uploadFilled(DeviceContext &context, DeviceBuffer &buffer,
                        int64_t count, Fill fill) {
  Buffer host;
  QRT_TRY(host.reserveZeros(context, count * sizeof(T)));
  fill(host.data<T>());
  return buffer.upload(context, host.data(), count * sizeof(T));
}

/// Uploads value(0) to value(count - 1).
template <typename T, typename Value>
qrt_status uploadValues(DeviceContext &context, DeviceBuffer &buffer,
                        int64_t count, Value value) {
  return uploadFilled<T>(context, buffer, count, [&](T *values) {
    for (int64_t index = 0; index < count; ++index)
      values[index] = T(value(index));
  });
}

} // namespace qrt

#endif // QRT_DEVICE_DEVICECONTEXT_H

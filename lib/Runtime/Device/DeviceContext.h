//===- DeviceContext.h - A stream, its scratch and its errors ---*- C++ -*-===//

#ifndef QRT_DEVICE_DEVICECONTEXT_H
#define QRT_DEVICE_DEVICECONTEXT_H

#include "Common/Checker.h"
#include "Common/Sizes.h"
#include "Device/DeviceBuffer.h"

#include <memory>

struct qrt_constant : qrt::Allocated {
  qrt::DeviceBuffer memory;
};

namespace qrt {

/// What a kernel may write to DeviceContext::fault.
enum class Fault : int32_t { None, RowIndex, ExpertChoice };

struct Faults {
  Fault kind = Fault::None;
  const char *message = nullptr;
};

/// Places the arrays of one call in the workspace.
class WorkspacePlan {
public:
  /// Returns the offset of an array whose size is the product of `factors`.
  int64_t add(std::initializer_list<int64_t> factors) {
    int64_t offset = total;
    total += roundUp(saturatingProduct(factors), kDeviceAlignment);
    return offset;
  }
  int64_t bytes() const { return total; }

private:
  int64_t total = 0;
};

/// Each accelerator's runtime derives its context from this.
class DeviceContext : public qrt_context {
public:
  DeviceContext(const Maker &runtime, const DeviceApi &api) : api(api) {
    maker = runtime;
  }

  /// Takes `options`, which may be null. Does not touch the device.
  qrt_status configure(const qrt_device_options *options);
  /// Checks the context's device against the `count` that there are.
  qrt_status checkDeviceNumber(int64_t count);
  /// Gives kernels a place for their faults, on the current device.
  qrt_status allocateFaults();
  /// Enables `run`.
  void open() { isOpen = true; }

  /// Gives body(checker), with the context's device as the current one.
  template <typename Body>
  qrt_status run(const char *name, Body body) {
    // The message of the failed creation stays.
    if (!isOpen)
      return QRT_DEVICE_ERROR;
    call = name;
    DeviceScope scope(api, device);
    QRT_TRY(check(scope.error(), "select the device"));
    return body(Checker(*this, name));
  }

  /// Turns a vendor's code into a status and the message
  /// "<call>: cannot <action>: <why> (error <code>)".
  qrt_status check(int code, const char *action);
  __attribute__((format(printf, 3, 4))) qrt_status refuse(qrt_status status,
                                                          const char *format,
                                                          ...);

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
  int32_t device = 0;
  void *stream = nullptr;
  bool onlyMeasures = false;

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

  const char *call = "context";
  bool isOpen = false;
  DeviceBuffer faultWord;
  std::unique_ptr<Workspace> own, scratch, arena;
  char *given = nullptr;
  int64_t givenBytes = 0;
  int64_t neededBytes = 0;
};

/// The body of qrt_*_context_create.
template <typename Context>
qrt_status createContext(const qrt_device_options *options,
                         qrt_context **result) {
  if (!result)
    return QRT_INVALID_ARGUMENT;
  auto *context = new Context;
  *result = context;
  return context ? context->create(options) : QRT_OUT_OF_MEMORY;
}

inline const char *contextError(const qrt_context *context) {
  return context ? context->error : "no context: out of memory";
}

template <typename Context>
int64_t neededWorkspace(const qrt_context *handle) {
  const auto *context = castHandle<const Context>(handle);
  return context ? context->neededWorkspace() : 0;
}

/// The frame of every call: gives body(context, checker).
template <typename Context, typename Body>
qrt_status runOnDevice(qrt_context *handle, const char *name, Body body,
                       const Maker &maker = Context::kMaker) {
  QRT_TRY(checkContext(handle, maker));
  auto &context = *static_cast<Context *>(handle);
  return context.run(name, [&](const Checker &check) -> qrt_status {
    return body(context, check);
  });
}

// The bodies of the calls of these names, in the runtime `maker`.
qrt_status synchronizeCall(const Maker &maker, qrt_context *handle);
qrt_status arenaCall(const Maker &maker, qrt_context *handle, int64_t bytes,
                     void **base);
qrt_status uploadCall(const Maker &maker, qrt_context *handle,
                      const qrt_tensor *host, const qrt_tensor *device);
qrt_status downloadCall(const Maker &maker, qrt_context *handle,
                        const qrt_tensor *device, const qrt_tensor *host);
qrt_status constantPrepareCall(const Maker &maker, qrt_context *handle,
                               const qrt_tensor *host, qrt_constant **result);

/// The data of an optional tensor.
template <typename T = char>
T *dataOf(const qrt_tensor *tensor) {
  return tensor ? static_cast<T *>(tensor->data) : nullptr;
}

} // namespace qrt

#endif // QRT_DEVICE_DEVICECONTEXT_H

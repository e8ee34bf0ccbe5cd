//===- Context.h - State that every runtime has -----------------*- C++ -*-===//

#ifndef QRT_COMMON_CONTEXT_H
#define QRT_COMMON_CONTEXT_H

#include "Common/Allocated.h"
#include "qrt/qrt.h"

#include <cstring>

namespace qrt {

/// The runtime that made a context or a layer. All of them take the same
/// handle types, so a caller can mix them up.
struct RuntimeId {
  bool operator==(const RuntimeId &other) const {
    return std::memcmp(this, &other, sizeof(RuntimeId)) == 0;
  }

  /// The prefix of its calls.
  char name[12] = "";
  int32_t abiVersion = QRT_ABI_VERSION;
};

inline constexpr RuntimeId kCpuRuntime = {"qrt_cpu"};

} // namespace qrt

/// Each runtime derives its context from this.
struct qrt_context : qrt::Allocated {
  /// Records a printf-style message and returns `status`.
  __attribute__((format(printf, 3, 4))) qrt_status fail(qrt_status status,
                                                        const char *format,
                                                        ...);
  /// The same, for the message "<call>: <reason>".
  __attribute__((format(printf, 3, 4))) qrt_status refuse(qrt_status status,
                                                          const char *format,
                                                          ...);

  // Defaults for EntryPoints.inc, which a runtime's own context may hide.

  /// Surrounds the body of each call.
  template <typename Body>
  qrt_status run(Body body) {
    return body();
  }

  /// Comes first in the body of each prepare call.
  qrt_status beginPreparing() { return QRT_OK; }
  /// Whether packed_linear also takes f16 and bf16 tensors.
  static constexpr bool kTakesHalves = false;

  // These two keep their places in every version.
  char error[1024] = "";
  qrt::RuntimeId runtime;

  /// The name of the current call, which its Checker sets.
  const char *call = "context";
  /// The accelerator's number; 0 on the CPU.
  int32_t device = 0;
  void *userData = nullptr;
  /// If set, each prepare call that has made its layer ends by returning
  /// onLayerPrepared(hookData).
  qrt_status (*onLayerPrepared)(void *) = nullptr;
  void *hookData = nullptr;
};

/// Each runtime derives its layers from this.
struct qrt_layer : qrt::Allocated {
  qrt::RuntimeId runtime;
};

namespace qrt {

/// `handle` as a T, or null unless `runtime` made it.
template <typename T, typename Handle>
T *castHandle(Handle *handle, const RuntimeId &runtime = T::kRuntime) {
  return handle && handle->runtime == runtime ? static_cast<T *>(handle)
                                              : nullptr;
}

/// Refuses a null context, and with a message one of another runtime.
qrt_status checkContext(qrt_context *context, const RuntimeId &runtime);

/// The data of an optional tensor.
template <typename T = char>
T *dataOf(const qrt_tensor *tensor) {
  return tensor ? static_cast<T *>(tensor->data) : nullptr;
}

} // namespace qrt

/// Returns the status of `call` unless it is QRT_OK.
#define QRT_TRY(call)                                                          \
  do {                                                                         \
    if (qrt_status failure = (call))                                           \
      return failure;                                                          \
  } while (false)

#endif // QRT_COMMON_CONTEXT_H

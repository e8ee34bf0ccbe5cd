//===- Context.h - State that every runtime has -----------------*- C++ -*-===//

#ifndef QRT_COMMON_CONTEXT_H
#define QRT_COMMON_CONTEXT_H

#include "Common/Allocated.h"
#include "qrt/qrt.h"

#include <cstring>

namespace qrt {

/// The runtime that made a context or a layer. All of them take the same
/// handle types, so a caller can mix them up.
struct Maker {
  bool operator==(const Maker &other) const {
    return std::memcmp(this, &other, sizeof(Maker)) == 0;
  }

  /// The prefix of its calls.
  char name[12] = "";
  int32_t abiVersion = QRT_ABI_VERSION;
};

inline constexpr Maker kCpuMaker = {"qrt_cpu"};

} // namespace qrt

/// Each runtime derives its context from this.
struct qrt_context : qrt::Allocated {
  /// Records a printf-style message and returns `status`.
  __attribute__((format(printf, 3, 4))) qrt_status fail(qrt_status status,
                                                        const char *format,
                                                        ...);
  qrt_status announceLayer() const {
    return onLayerPrepared ? onLayerPrepared(userData) : QRT_OK;
  }

  // These two keep their places in every version.
  char error[1024] = "";
  qrt::Maker maker;

  void *userData = nullptr;
  /// If set, it gets `userData` each time that a layer has been repacked, and
  /// gives the status of that call.
  qrt_status (*onLayerPrepared)(void *) = nullptr;
  /// Lets the CPU use Winograd's convolution on floats, which rounds more.
  bool mayTransformFloats = false;
};

/// Each runtime derives its layers from this.
struct qrt_layer : qrt::Allocated {
  qrt::Maker maker;
};

namespace qrt {

/// `handle` as a T, or null unless it comes from the runtime `maker`.
template <typename T, typename Handle>
T *castHandle(Handle *handle, const Maker &maker = T::kMaker) {
  return handle && handle->maker == maker ? static_cast<T *>(handle) : nullptr;
}

/// Refuses a null context, and with a message one of another runtime.
qrt_status checkContext(qrt_context *context, const Maker &maker);

} // namespace qrt

/// Returns the status of `call` unless it is QRT_OK.
#define QRT_TRY(call)                                                          \
  do {                                                                         \
    if (qrt_status failure = (call))                                           \
      return failure;                                                          \
  } while (false)

#endif // QRT_COMMON_CONTEXT_H

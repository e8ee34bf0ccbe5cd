//===- Context.h - State that every runtime has -----------------*- C++ -*-===//

#ifndef QRT_COMMON_CONTEXT_H
#define QRT_COMMON_CONTEXT_H

#include "Common/Allocated.h"
#include "qrt/qrt.h"

/// Each runtime derives its context from this.
struct qrt_context : qrt::Allocated {
  /// Records a printf-style message and returns `status`.
  __attribute__((format(printf, 3, 4))) qrt_status fail(qrt_status status,
                                                        const char *format,
                                                        ...);

  char error[1024] = "";
  void *userData = nullptr;
  /// If set, it gets `userData` each time that a layer has been repacked.
  void (*onLayerPrepared)(void *) = nullptr;
  /// Lets the CPU use Winograd's convolution on floats, which rounds more.
  bool mayTransformFloats = false;
};

/// Each runtime derives its layers from this.
struct qrt_layer : qrt::Allocated {};

/// Returns the status of `call` unless it is QRT_OK.
#define QRT_TRY(call)                                                          \
  do {                                                                         \
    if (qrt_status failure = (call))                                           \
      return failure;                                                          \
  } while (false)

#endif // QRT_COMMON_CONTEXT_H

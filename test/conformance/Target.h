//===- Target.h - A runtime, as the conformance suite sees it ---*- C++ -*-===//

#ifndef QRT_TEST_CONFORMANCE_TARGET_H
#define QRT_TEST_CONFORMANCE_TARGET_H

#include "qrt/cpu.h"

namespace qrt::test {

/// The calls that every runtime has.
struct LayerCalls {
  decltype(&qrt_cpu_context_destroy) destroyContext;
  decltype(&qrt_cpu_context_error) error;
  decltype(&qrt_cpu_arena) arena;
  decltype(&qrt_cpu_layer_destroy) destroyLayer;
  decltype(&qrt_cpu_linear_prepare) prepareLinear;
  decltype(&qrt_cpu_linear) linear;
  decltype(&qrt_cpu_conv2d_prepare) prepareConv2d;
  decltype(&qrt_cpu_conv2d) conv2d;
  decltype(&qrt_cpu_packed_prepare) preparePacked;
  decltype(&qrt_cpu_packed_linear) packedLinear;
};

#define QRT_LAYER_CALLS_OF(prefix)                                             \
  LayerCalls {                                                                 \
    prefix##_context_destroy, prefix##_context_error, prefix##_arena,          \
        prefix##_layer_destroy, prefix##_linear_prepare, prefix##_linear,      \
        prefix##_conv2d_prepare, prefix##_conv2d, prefix##_packed_prepare,     \
        prefix##_packed_linear                                                 \
  }

/// What a runtime must accept beyond i8 weights beside an i8 input of zero
/// point 0, and packed matrices of one plain group beside an f32 input. For
/// anything else it may give QRT_UNSUPPORTED, but no wrong result.
enum Ability : unsigned {
  kInputZeroPoints = 1,
  kConvolutionGroups = 2,
  /// Groups, zero points and a permutation.
  kAnyPackedMatrix = 4,
  /// Whatever the CPU runtime accepts.
  kEverything = ~0u,
};

struct Target {
  using Copy = qrt_status (*)(qrt_context *, const qrt_tensor *source,
                              const qrt_tensor *target);

  LayerCalls calls = {};
  qrt_status (*create)(const qrt_device_options *, qrt_context **) = nullptr;
  /// Null if calls finish before they return.
  qrt_status (*synchronize)(qrt_context *) = nullptr;
  /// Null if the arena is host memory.
  Copy upload = nullptr, download = nullptr;
  /// Null if the runtime lacks the call.
  decltype(&qrt_cpu_moe) moe = nullptr;
  decltype(&qrt_cpu_weight_quantize) weightQuantize = nullptr;

  unsigned abilities = 0;
  /// Relative errors, as docs/internals/conformance.md defines them, of layers
  /// with an integer and a float input. 0 asks for the reference's very values.
  double integerError = 0, floatError = 0;
  /// What a convolution adds to either.
  double convolutionError = 0;
};

/// The relative error of one rounding.
constexpr double kF32Roundoff = 0x1p-24, kF16Roundoff = 0x1p-11;

/// Each program of the suite links one definition.
Target describeTarget();

} // namespace qrt::test

#endif // QRT_TEST_CONFORMANCE_TARGET_H

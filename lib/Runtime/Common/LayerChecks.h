//===- LayerChecks.h - Arguments of layers with weights ---------*- C++ -*-===//

#ifndef QRT_COMMON_LAYERCHECKS_H
#define QRT_COMMON_LAYERCHECKS_H

#include "Common/Window.h"

namespace qrt {

/// The largest magnitude of an i16 weight: the difference of two bytes.
constexpr int kLargestWeight = 255;

/// What a linear layer or a convolution is, apart from its weights.
struct LayerSpec {
  enum class Kind { Linear, Conv2d, Packed };

  bool isInteger() const { return isQuantizedType(input.dtype); }

  Kind kind = Kind::Linear;
  qrt_encoding input = {};
  int64_t inputChannels = 0;
  int64_t outputChannels = 0;
  int32_t groups = 1;
  bool hasRowScales = false;
  qrt_window window = {};
  qrt_epilogue epilogue = {};
  int32_t rounding = 0;
};

/// Fills the fields of `spec` that a descriptor has.
qrt_status readLinearDescriptor(const Checker &check,
                                const qrt_linear_desc *given, LayerSpec &spec);

// These check the arguments of a prepare call, and fill `spec`.
qrt_status checkLinearPrepare(const Checker &check,
                              const qrt_linear_desc *given,
                              const qrt_tensor *weight,
                              const qrt_tensor *scales, const qrt_tensor *bias,
                              LayerSpec &spec);
qrt_status checkConv2dPrepare(const Checker &check,
                              const qrt_conv2d_desc *given,
                              const qrt_tensor *weight,
                              const qrt_tensor *scales, const qrt_tensor *bias,
                              LayerSpec &spec);

// These check the tensors of a call, and find its `geometry`.
qrt_status checkLinear(const Checker &check, const LayerSpec &spec,
                       const qrt_tensor *input, const qrt_tensor *rowScales,
                       const qrt_tensor *residual, const qrt_tensor *output,
                       Geometry &geometry);
qrt_status checkConv2d(const Checker &check, const LayerSpec &spec,
                       const qrt_tensor *input, const qrt_tensor *residual,
                       const qrt_tensor *output, Geometry &geometry);

} // namespace qrt

#endif // QRT_COMMON_LAYERCHECKS_H

//===- Layer.h - A layer with packed weights --------------------*- C++ -*-===//

#ifndef QRT_CPU_LAYER_H
#define QRT_CPU_LAYER_H

#include "CPU/Gemm.h"

namespace qrt::cpu {

/// What a linear layer or a convolution is, apart from its weights.
struct LayerInfo {
  enum class Kind { Linear, Conv2d, Packed };

  Kind kind = Kind::Linear;
  qrt_encoding input = {};
  int64_t inputChannels = 0;
  bool hasRowScales = false;
  qrt_window window = {};
  qrt_epilogue epilogue = {};
  int32_t rounding = 0;
  /// Names the kernels, so a layer runs alike in every context.
  Packing packing;

  /// The product without its tensors and its weights.
  Gemm makeGemm(const Geometry &geometry) const;
  /// The product on checked tensors, without its weights.
  Gemm makeGemm(const Geometry &geometry, const qrt_tensor &input,
                const qrt_tensor *rowScales, const qrt_tensor *residual,
                const qrt_tensor &output) const;
};

struct Layer : qrt_layer, LayerInfo {
  explicit Layer(const LayerInfo &info) : LayerInfo(info) {}

  Weights weights() const;

  /// Computes the layer on checked tensors.
  qrt_status run(Context &context, const Geometry &geometry,
                 const qrt_tensor &input, const qrt_tensor *rowScales,
                 const qrt_tensor *residual, const qrt_tensor &output) const;

  // The arrays of Weights.
  Buffer packed, corrections, wideCorrections, multipliers, bias;
};

/// The element type that the unchecked `weight` should have beside `input`.
inline qrt_dtype weightTypeFor(const qrt_encoding &input,
                               const qrt_tensor *weight) {
  if (input.dtype == QRT_F32)
    return QRT_F32;
  return weight && weight->dtype == QRT_I16 ? QRT_I16 : QRT_I8;
}

/// Checks `scales` and `bias` against the checked `weight`, and packs all
/// three.
qrt_status createLayer(Context &context, const Checker &check,
                       const LayerInfo &info, const qrt_tensor &weight,
                       const qrt_tensor *scales, const qrt_tensor *bias,
                       qrt_layer **result);

} // namespace qrt::cpu

#endif // QRT_CPU_LAYER_H

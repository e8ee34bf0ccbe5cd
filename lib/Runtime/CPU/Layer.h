//===- Layer.h - A layer with packed weights --------------------*- C++ -*-===//

#ifndef QRT_CPU_LAYER_H
#define QRT_CPU_LAYER_H

#include "CPU/Gemm.h"
#include "Common/LayerChecks.h"

namespace qrt::cpu {

struct LayerInfo : LayerSpec {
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
  static constexpr Maker kMaker = kCpuMaker;

  explicit Layer(const LayerInfo &info) : LayerInfo(info) { maker = kMaker; }

  Weights weights() const;

  /// Computes the layer on checked tensors.
  qrt_status run(Context &context, const Geometry &geometry,
                 const qrt_tensor &input, const qrt_tensor *rowScales,
                 const qrt_tensor *residual, const qrt_tensor &output) const;

  // The arrays of Weights.
  Buffer packed, corrections, wideCorrections, multipliers, bias;
  Buffer extraStarts, extraSteps, movedStarts, moved;
  float largestMultiplier = 0;
  /// Empty unless Sliding.h runs the layer.
  Buffer sliding;
  /// For Winograd.h: the corrections of x - 128.
  Buffer signedCorrections;
  bool mayUseWinograd = false;
};

/// sum(w) and sum|w|.
struct WeightSums {
  int64_t sum = 0, magnitude = 0;
};
/// Of one column of integer weights that are [column][depth].
WeightSums sumColumn(const qrt_tensor &weight, int64_t column, int64_t depth);

qrt_status packLayer(Context &context, const Packing &packing,
                     const qrt_tensor &weight, Buffer &packed);

/// Packs the checked `weight`, `scales` and `bias`.
qrt_status createLayer(Context &context, const LayerInfo &info,
                       const qrt_tensor &weight, const qrt_tensor *scales,
                       const qrt_tensor *bias, qrt_layer **result);

} // namespace qrt::cpu

#endif // QRT_CPU_LAYER_H

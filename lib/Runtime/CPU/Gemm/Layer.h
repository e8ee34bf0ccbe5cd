//===- Layer.h - Layers that run as matrix products -------------*- C++ -*-===//

#ifndef QRT_CPU_GEMM_LAYER_H
#define QRT_CPU_GEMM_LAYER_H

#include "CPU/Gemm/Gemm.h"
#include "CPU/Gemm/Outliers.h"

namespace qrt::cpu {

/// What dense and packed layers have in common.
struct Layer : PreparedLayer {
  /// The product of a call with this spec, without its tensors.
  Gemm makeGemm(const LayerSpec &callSpec, const Geometry &geometry) const;
  /// The product of `call`.
  Gemm makeGemm(const LayerCall &call) const;

  /// Names the kernels, so a layer runs alike in every context.
  PanelLayout layout;
  /// Points into the buffers of a dense layer, and is empty in a packed one.
  Weights weights;
};

/// A linear layer, and the base of a convolution.
struct DenseLayer : Layer {
  qrt_status prepare(Context &context, const DenseSource &source);
  qrt_status runLinear(Context &context, const LayerCall &call) const;

protected:
  // The two halves of `prepare`. Both need the layout.

  /// Fills the multipliers, the corrections and the bias.
  qrt_status prepareColumns(Context &context, const DenseSource &source);
  /// Interleaves the weights into panels.
  qrt_status preparePanels(Context &context, const qrt_tensor &weight);

private:
  qrt_status computeCorrections(Context &context, const DenseSource &source);

  // The arrays of `weights`.
  Buffer interleaved, corrections, wideCorrections, multipliers, bias;
  Outliers outliers;
};

} // namespace qrt::cpu

#endif // QRT_CPU_GEMM_LAYER_H

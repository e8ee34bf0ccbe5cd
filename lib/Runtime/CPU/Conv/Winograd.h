//===- Winograd.h - 3x3 convolutions with fewer products --------*- C++ -*-===//
//
// Winograd's F(4x4, 3x3) turns a convolution into 36 matrix products of
// transformed tiles and weights. On bytes it is exact: the products are of
// shorts, and every later step holds modulo 2^32. The result is 576 times the
// sum, which leaves 26 of its bits.
//
// The weights are transformed in each run, since they would take 8 times the
// memory, and longer to fetch than to compute.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_CONV_WINOGRAD_H
#define QRT_CPU_CONV_WINOGRAD_H

#include "CPU/Gemm/Gemm.h"

namespace qrt::cpu {

class WinogradConv {
public:
  /// Finds out whether the method suits a layer, whose sums must provably fit.
  /// Where tiles would widen the weights, it then changes `layout` so that they
  /// stay bytes, and serve nothing else. `corrections` are those of Weights.
  qrt_status prepare(Context &context, const LayerSpec &spec,
                     const qrt_tensor &weight, const int32_t *corrections,
                     PanelLayout &layout);
  /// Whether it suits the layer, and beats the tiles on this input.
  bool isPreferred(const Gemm &gemm) const;
  qrt_status run(Context &context, Gemm gemm) const;

private:
  bool suitsLayer = false;
  /// The corrections of x - 128.
  Buffer signedCorrections;
};

} // namespace qrt::cpu

#endif // QRT_CPU_CONV_WINOGRAD_H

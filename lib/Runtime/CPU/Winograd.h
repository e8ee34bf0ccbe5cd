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

#ifndef QRT_CPU_WINOGRAD_H
#define QRT_CPU_WINOGRAD_H

#include "CPU/Layer.h"

namespace qrt::cpu {

/// Sets `layer.mayUseWinograd` if it suits the layer, whose sums must provably
/// fit. Where tiles would widen the weights, these then stay bytes, and serve
/// nothing else.
qrt_status prepareWinograd(Context &context, Layer &layer,
                           const qrt_tensor &weight);

/// Whether a layer that may use it should do so for this input.
bool prefersWinograd(const Gemm &gemm);

qrt_status runWinograd(Context &context, const Layer &layer, Gemm gemm);

} // namespace qrt::cpu

#endif // QRT_CPU_WINOGRAD_H

//===- Sliding.h - The usual depthwise convolutions -------------*- C++ -*-===//

#ifndef QRT_CPU_SLIDING_H
#define QRT_CPU_SLIDING_H

#include "CPU/Layer.h"

namespace qrt::cpu {

/// Fills `layer.sliding` if the layer suits SlidingKernels.h: 3x3 or 5x5, with
/// a stride of 1 or 2 along the width, from bytes to bytes.
qrt_status packSlidingWeights(Context &context, Layer &layer,
                              const qrt_tensor &weight);
void runSliding(const Context &context, const Layer &layer, const Gemm &gemm);

} // namespace qrt::cpu

#endif // QRT_CPU_SLIDING_H

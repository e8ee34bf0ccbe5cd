//===- Sliding.h - The usual depthwise convolutions -------------*- C++ -*-===//

#ifndef QRT_CPU_CONV_SLIDING_H
#define QRT_CPU_CONV_SLIDING_H

#include "CPU/Gemm/Gemm.h"

namespace qrt::cpu {

/// A depthwise convolution on the kernels of SlidingKernels.h: 3x3 or 5x5, with
/// a stride of 1 or 2 along the width, from bytes to bytes.
class SlidingConv {
public:
  /// Does nothing for any other layer. `gemm` is the layer's, without tensors.
  qrt_status prepare(Context &context, const qrt_window &window,
                     const qrt_tensor &weight, const Gemm &gemm);
  bool canRun(const Geometry &geometry) const {
    return weights.data() && geometry.y.input != 0 && geometry.x.input != 0 &&
           geometry.outputPixels() != 0;
  }
  void run(const Context &context, const Gemm &gemm) const;

private:
  Buffer weights;
};

} // namespace qrt::cpu

#endif // QRT_CPU_CONV_SLIDING_H

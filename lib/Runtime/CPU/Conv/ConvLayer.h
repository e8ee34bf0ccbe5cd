//===- ConvLayer.h - Convolutions -------------------------------*- C++ -*-===//

#ifndef QRT_CPU_CONV_CONVLAYER_H
#define QRT_CPU_CONV_CONVLAYER_H

#include "CPU/Conv/Sliding.h"
#include "CPU/Conv/Winograd.h"
#include "CPU/Gemm/Layer.h"

namespace qrt::cpu {

/// Runs as a matrix product, unless one of two faster methods suits it.
struct ConvLayer : DenseLayer {
  qrt_status prepare(Context &context, const DenseSource &source);
  qrt_status runConv2d(Context &context, const LayerCall &call) const;

private:
  WinogradConv winograd;
  SlidingConv sliding;
};

} // namespace qrt::cpu

#endif // QRT_CPU_CONV_CONVLAYER_H

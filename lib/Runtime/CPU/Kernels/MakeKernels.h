//===- MakeKernels.h - All kernels for one set of traits --------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_MAKEKERNELS_H
#define QRT_CPU_KERNELS_MAKEKERNELS_H

#include "CPU/Kernels/ConvertKernels.h"
#include "CPU/Kernels/EpilogueKernels.h"
#include "CPU/Kernels/PoolKernels.h"
#include "CPU/Kernels/TileKernels.h"

namespace qrt::cpu {

/// A constant expression, so no wide instruction runs when the program starts.
template <typename V>
constexpr Kernels makeKernels() {
  static_assert(V::kLanes <= kMaxLanes && V::kTileRows <= kMaxTileRows &&
                V::kLanes * V::kTileVectors <= kMaxTileColumns);
  Kernels kernels = {};
  kernels.lanes = V::kLanes;
  kernels.tileRows = V::kTileRows;
  kernels.tileVectors = V::kTileVectors;
  kernels.integerBytes = sizeof(typename V::Activation);
  kernels.gemmInteger = multiplyTile<V, IntegerMath<V>, false>;
  kernels.gemmFloat = multiplyTile<V, FloatMath<V>, false>;
  kernels.depthwiseInteger = multiplyTile<V, IntegerMath<V>, true>;
  kernels.depthwiseFloat = multiplyTile<V, FloatMath<V>, true>;
  kernels.finish = finishTile<V>;
  kernels.stage = stageBytes<V>;
  kernels.maxPool = maxPool<V>;
  kernels.averagePool = averagePool<V>;
  kernels.quantize = quantize<V>;
  kernels.dequantize = dequantize<V>;
  kernels.quantizeRow = quantizeRow<V>;
  return kernels;
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_MAKEKERNELS_H

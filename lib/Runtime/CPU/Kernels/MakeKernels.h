//===- MakeKernels.h - All kernels for one set of traits --------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_MAKEKERNELS_H
#define QRT_CPU_KERNELS_MAKEKERNELS_H

#include "CPU/Kernels/AttentionKernels.h"
#include "CPU/Kernels/ConvertKernels.h"
#include "CPU/Kernels/DirectKernels.h"
#include "CPU/Kernels/EpilogueKernels.h"
#include "CPU/Kernels/FusedKernels.h"
#include "CPU/Kernels/OperandKernels.h"
#include "CPU/Kernels/PoolKernels.h"
#include "CPU/Kernels/SlidingKernels.h"
#include "CPU/Kernels/StreamKernels.h"
#include "CPU/Kernels/TileKernels.h"
#include "CPU/Kernels/WinogradKernels.h"

namespace qrt::cpu {

/// A constant expression, so no wide instruction runs when the program starts.
template <typename V>
constexpr Kernels makeKernels() {
  static_assert(V::kLanes <= kMaxLanes && V::kTileRows <= kMaxTileRows &&
                V::kLanes * V::kTileVectors <= kMaxTileColumns);
  using Activation = typename V::Activation;
  Kernels kernels = {};
  kernels.lanes = V::kLanes;
  kernels.tileRows = V::kTileRows;
  kernels.tileVectors = V::kTileVectors;
  kernels.integerBytes = sizeof(Activation);
  kernels.gemmInteger = multiplyTile<V, IntegerMath<V, Activation>, false>;
  kernels.gemmShort = multiplyTile<V, IntegerMath<V, int16_t>, false>;
  kernels.gemmFloat = multiplyTile<V, FloatMath<V>, false>;
  kernels.streamInteger = multiplyStreams<V, IntegerMath<V, Activation>>;
  kernels.streamShort = multiplyStreams<V, IntegerMath<V, int16_t>>;
  kernels.streamFloat = multiplyStreams<V, FloatMath<V>>;
  kernels.depthwiseInteger = multiplyTile<V, IntegerMath<V, Activation>, true>;
  kernels.depthwiseShort = multiplyTile<V, IntegerMath<V, int16_t>, true>;
  kernels.depthwiseFloat = multiplyTile<V, FloatMath<V>, true>;
  kernels.sliding = slideWindows<V>;
  if constexpr (V::kHasFastShorts)
    kernels.winogradInteger = makeWinogradKernels<V, true>();
  kernels.winogradFloat = makeWinogradKernels<V, false>();
  kernels.startSums = startSums<V>;
  kernels.addToTotals = addToTotals<V>;
  kernels.finish = finishTile<V>;
  addDirectKernels<V, kFloatRows, kHalfRows, kByteRows, kNibbleRows>(kernels);
  kernels.attention = makeAttentionKernels<V>();
  kernels.fusedInteger = multiplyFused<V, true>;
  kernels.fusedFloat = multiplyFused<V, false>;
  kernels.unpack = unpackSegment<V>;
  kernels.stageBytes = stage<V, uint8_t, uint8_t>;
  kernels.transposeWords = transposeWords<V>;
  kernels.transpose[0] = transpose<V, uint8_t>;
  kernels.transpose[1] = transpose<V, uint16_t>;
  kernels.transpose[2] = transpose<V, uint32_t>;
  kernels.stageBytesAsShorts = stage<V, uint8_t, int16_t>;
  kernels.stageShorts = stage<V, int16_t, int16_t>;
  kernels.interleaveBytes = interleavePanel<V, 1, sizeof(Activation)>;
  kernels.interleaveBytesAsShorts = interleavePanel<V, 1, 2>;
  kernels.interleaveShorts = interleavePanel<V, 2, 2>;
  kernels.sumRows = sumRows<V>;
  kernels.maxPool = maxPool<V>;
  kernels.averagePool = averagePool<V>;
  kernels.quantize = quantize<V>;
  kernels.dequantize = dequantize<V>;
  kernels.quantizeRows = quantizeRows<V>;
  kernels.lookup = lookup<V>;
  return kernels;
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_MAKEKERNELS_H

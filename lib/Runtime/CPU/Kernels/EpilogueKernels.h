//===- EpilogueKernels.h - From sums to outputs -----------------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_EPILOGUEKERNELS_H
#define QRT_CPU_KERNELS_EPILOGUEKERNELS_H

#include "CPU/Kernels/Vector.h"

namespace qrt::cpu {

/// Finishes `Vectors` vectors of `count` columns each, from `column` on.
/// `ResidualBytes` is 0 without a residual.
template <typename V, bool IntegerSums, int ResidualBytes, int OutputBytes,
          int Vectors>
QRT_INLINE void finishColumns(const Epilogue &epilogue, const SumTile &tile,
                              int64_t column, int64_t count) {
  using Floats = typename V::Floats;
  using Words = typename V::Words;

  // Absent terms are the identities of their operations.
  Words corrections[Vectors];
  Floats multipliers[Vectors], bias[Vectors];
  QRT_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    int64_t first = column + v * V::kLanes;
    corrections[v] =
        IntegerSums ? load<V, Words>(tile.corrections + first) : Words{};
    multipliers[v] = tile.multipliers
                         ? load<V, Floats>(tile.multipliers + first)
                         : splat<V>(1);
    bias[v] = tile.bias ? load<V, Floats>(tile.bias + first) : splat<V>(-0.0f);
  }

  for (int row = 0; row < tile.rows; ++row) {
    const char *sums = tile.sums + row * tile.sumStride + column * kWordBytes;
    int64_t index = row * tile.stride + column;
    Floats y[Vectors];
    QRT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      Words words = load<V, Words>(sums + v * V::kBytes);
      y[v] = IntegerSums
                 ? toFloats<V>((typename V::Ints)(words + corrections[v]))
                 : (Floats)words;
      y[v] *= tile.rowScales ? tile.rowScales[row] * multipliers[v]
                             : multipliers[v];
      y[v] += bias[v];
      int64_t residual = (index + v * V::kLanes) * ResidualBytes;
      if constexpr (ResidualBytes == kWordBytes)
        y[v] += load<V, Floats>(tile.residual + residual, count * kWordBytes);
      else if constexpr (ResidualBytes != 0)
        y[v] += loadDecoded<V, ResidualBytes>(tile.residual + residual, count,
                                              epilogue.residual);
    }

    char *output = tile.output + index * OutputBytes;
    if constexpr (OutputBytes == kWordBytes) {
      if (epilogue.turnsNanToMin) {
        QRT_UNROLL
        for (int v = 0; v < Vectors; ++v)
          y[v] = V::max(y[v], splat<V>(epilogue.clampMin));
      }
      QRT_UNROLL
      for (int v = 0; v < Vectors; ++v)
        store<V>(output + v * V::kBytes,
                 clamp<V>(y[v], epilogue.clampMin, epilogue.clampMax),
                 count * kWordBytes);
    } else {
      storeEncoded<V, OutputBytes>(output, y, count, epilogue.output);
    }
  }
}

template <typename V, bool IntegerSums, int ResidualBytes, int OutputBytes>
__attribute__((noinline)) void finishTileAs(const Epilogue &sharedEpilogue,
                                            const SumTile &sharedTile) {
  // Stores to the output cannot alias these copies.
  const Epilogue epilogue = sharedEpilogue;
  const SumTile tile = sharedTile;
  if (tile.columns == V::kTileVectors * V::kLanes)
    return finishColumns<V, IntegerSums, ResidualBytes, OutputBytes,
                         V::kTileVectors>(epilogue, tile, 0, V::kLanes);
  forEachVector<V::kLanes>(tile.columns, [&](int64_t column,
                                             int64_t count) QRT_INLINE_BODY {
    finishColumns<V, IntegerSums, ResidualBytes, OutputBytes, 1>(epilogue, tile,
                                                                 column, count);
  });
}

template <typename V, bool IntegerSums, int OutputBytes>
void finishTileTo(const Epilogue &epilogue, const SumTile &tile) {
  if (epilogue.residualType == QRT_NONE)
    finishTileAs<V, IntegerSums, 0, OutputBytes>(epilogue, tile);
  else if (epilogue.residualType == QRT_F32)
    finishTileAs<V, IntegerSums, kWordBytes, OutputBytes>(epilogue, tile);
  else if (epilogue.residual.bytes == 1)
    finishTileAs<V, IntegerSums, 1, OutputBytes>(epilogue, tile);
  else
    finishTileAs<V, IntegerSums, 2, OutputBytes>(epilogue, tile);
}

template <typename V, bool IntegerSums>
void finishTileFrom(const Epilogue &epilogue, const SumTile &tile) {
  if (epilogue.outputType == QRT_F32)
    finishTileTo<V, IntegerSums, kWordBytes>(epilogue, tile);
  else if (epilogue.output.bytes == 1)
    finishTileTo<V, IntegerSums, 1>(epilogue, tile);
  else
    finishTileTo<V, IntegerSums, 2>(epilogue, tile);
}

template <typename V>
void finishTile(const Epilogue &epilogue, const SumTile &tile) {
  if (tile.corrections)
    finishTileFrom<V, true>(epilogue, tile);
  else
    finishTileFrom<V, false>(epilogue, tile);
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_EPILOGUEKERNELS_H

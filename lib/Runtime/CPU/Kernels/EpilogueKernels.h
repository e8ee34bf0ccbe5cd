//===- EpilogueKernels.h - From sums to outputs -----------------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_EPILOGUEKERNELS_H
#define QRT_CPU_KERNELS_EPILOGUEKERNELS_H

#include "CPU/Kernels/Vector.h"

namespace qrt::cpu {

/// The arguments are copies, so that stores to the output cannot alias them.
/// `ResidualBytes` is 0 without a residual.
template <typename V, bool IntegerSums, int ResidualBytes, int OutputBytes>
QRT_INLINE void finishTileAs(const Epilogue epilogue, const SumTile tile) {
  using Floats = typename V::Floats;
  using Words = typename V::Words;
  forEachVector<V::kLanes>(tile.columns, [&](int64_t column,
                                             int64_t count) QRT_INLINE_BODY {
    // Absent terms are the identities of their operations.
    Words correction =
        IntegerSums ? load<V, Words>(tile.corrections + column) : Words{};
    Floats multiplier = tile.multipliers
                            ? load<V, Floats>(tile.multipliers + column)
                            : splat<V>(1);
    Floats bias =
        tile.bias ? load<V, Floats>(tile.bias + column) : splat<V>(-0.0f);
    for (int row = 0; row < tile.rows; ++row) {
      const char *sums = tile.sums + row * tile.sumStride + column * kWordBytes;
      Floats y = IntegerSums ? toFloats<V>((typename V::Ints)(
                                   load<V, Words>(sums) + correction))
                             : load<V, Floats>(sums);
      y *= tile.rowScales ? tile.rowScales[row] * multiplier : multiplier;
      y += bias;

      int64_t index = row * tile.stride + column;
      if constexpr (ResidualBytes == 1)
        y += loadDecoded<V>(tile.residual + index, count, epilogue.residual);
      else if constexpr (ResidualBytes == kWordBytes)
        y += load<V, Floats>(tile.residual + index * kWordBytes,
                             count * kWordBytes);

      if constexpr (OutputBytes == 1)
        storeEncoded<V>(tile.output + index, y, count, epilogue.output);
      else
        store<V>(tile.output + index * kWordBytes,
                 clamp<V>(y, epilogue.clampMin, epilogue.clampMax),
                 count * kWordBytes);
    }
  });
}

template <typename V, bool IntegerSums, int OutputBytes>
void finishTileTo(const Epilogue &epilogue, const SumTile &tile) {
  if (epilogue.residualType == QRT_NONE)
    finishTileAs<V, IntegerSums, 0, OutputBytes>(epilogue, tile);
  else if (epilogue.residualType == QRT_F32)
    finishTileAs<V, IntegerSums, kWordBytes, OutputBytes>(epilogue, tile);
  else
    finishTileAs<V, IntegerSums, 1, OutputBytes>(epilogue, tile);
}

template <typename V>
void finishTile(const Epilogue &epilogue, const SumTile &tile) {
  bool floatOutput = epilogue.outputType == QRT_F32;
  if (tile.corrections)
    floatOutput ? finishTileTo<V, true, kWordBytes>(epilogue, tile)
                : finishTileTo<V, true, 1>(epilogue, tile);
  else
    floatOutput ? finishTileTo<V, false, kWordBytes>(epilogue, tile)
                : finishTileTo<V, false, 1>(epilogue, tile);
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_EPILOGUEKERNELS_H

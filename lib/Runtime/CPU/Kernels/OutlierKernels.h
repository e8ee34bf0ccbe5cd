//===- OutlierKernels.h - The products of outlier weights -------*- C++ -*-===//
//
// An outlier belongs to one column, so a tile, which has a column to a lane,
// would spend a whole step on it. With a row to a lane it takes one product for
// eight rows. The inputs are transposed once for all panels, and the sums are
// transposed back.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_OUTLIERKERNELS_H
#define QRT_CPU_KERNELS_OUTLIERKERNELS_H

#include "CPU/Kernels/OperandKernels.h"

namespace qrt::cpu {

template <typename V>
void transposeRows(const Tile &sharedTile, int64_t runSteps,
                   const TransposedRows &shared) {
  using Ints = typename V::Ints;
  using Words = typename V::Words;
  static_assert(V::kLanes == kOutlierLanes);
  const Tile tile = sharedTile;
  const TransposedRows block = shared;
  for (int64_t first = 0; first < block.rows; first += V::kLanes) {
    // Spare lanes repeat the last row.
    const char *rows[V::kLanes];
    QRT_UNROLL
    for (int r = 0; r < V::kLanes; ++r)
      rows[r] = tile.rows[first + r < block.rows ? first + r : block.rows - 1] +
                tile.rowShift;
    char *line = block.inputs + first;
    for (int64_t run = 0; run < tile.steps; run += runSteps)
      forEachVector<V::kLanes>(runSteps, [&](int64_t step,
                                             int64_t count) QRT_INLINE_BODY {
        Words square[V::kLanes];
        QRT_UNROLL
        for (int r = 0; r < V::kLanes; ++r)
          square[r] = V::loadWords(rows[r] + tile.offsets[run + step], count);
        transposeSquare<V>(square);
        QRT_UNROLL
        for (int index = 0; index < V::kLanes; ++index)
          if (index < count) {
            store<V>(line, V::narrow((Ints)square[index]));
            store<V>(line + block.inputStride,
                     V::narrow((Ints)square[index] >> 16));
            line += 2 * block.inputStride;
          }
      });
  }
}

template <typename V>
void multiplyOutliers(const TransposedRows &shared, OutlierList outliers,
                      const Tile &sharedTile) {
  using Ints = typename V::Ints;
  using Words = typename V::Words;
  const TransposedRows block = shared;
  const Tile tile = sharedTile;
  for (int64_t index = 0; index < outliers.count; ++index) {
    const OutlierWeight weight = outliers.weights[index];
    const Ints factor = weight.value - Ints{};
    const char *inputs =
        block.inputs +
        (2 * weight.step + weight.place / 2 % 2) * block.inputStride;
    char *sums = block.sums + weight.place / kWordBytes * block.sumStride;
#pragma GCC unroll 4
    for (int64_t row = 0; row < block.rows;
         row += V::kLanes, sums += V::kBytes) {
      Ints x = V::widen(load<V, Vector<uint8_t, V::kLanes>>(inputs + row));
      store<V>(sums, V::dotShorts(load<V, Ints>(sums), x, factor));
    }
  }
  for (int64_t first = 0; first < block.rows; first += V::kLanes)
    for (int v = 0; v < tile.vectors; ++v) {
      char *line =
          block.sums + v * V::kLanes * block.sumStride + first * kWordBytes;
      Words square[V::kLanes];
      QRT_UNROLL
      for (int index = 0; index < V::kLanes; ++index) {
        square[index] = load<V, Words>(line + index * block.sumStride);
        store<V>(line + index * block.sumStride, Words{});
      }
      transposeSquare<V>(square);
      QRT_UNROLL
      for (int r = 0; r < V::kLanes; ++r)
        store<V>(tile.sums + (first + r) * tile.sumStride + v * V::kBytes,
                 square[r]);
    }
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_OUTLIERKERNELS_H

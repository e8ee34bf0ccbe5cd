//===- StreamKernels.h - Few rows times several panels ----------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_STREAMKERNELS_H
#define QRT_CPU_KERNELS_STREAMKERNELS_H

#include "CPU/Kernels/TileKernels.h"

namespace qrt::cpu {

/// Each sum takes its steps in the order of a tile, so floats keep their bits.
template <typename V, typename Math, int Rows>
QRT_INLINE void multiplyFixedStreams(const StreamedTile &tile) {
  using Sums = typename Math::Sums;
  constexpr int kPanels = kStreams / Rows, kVectors = V::kTileVectors;
  constexpr int kPrefetchBytes = 512;
  Sums sums[kPanels][Rows][kVectors] = {};
  for (int64_t step = 0; step < tile.steps; ++step) {
    Sums x[Rows];
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r)
      x[r] = Math::broadcast(tile.rows[r] + tile.offsets[step]);
    QRT_UNROLL
    for (int index = 0; index < kPanels * kVectors; ++index) {
      int panel = index / kVectors, v = index % kVectors;
      if (v == 0)
        prefetchAhead<V, kPrefetchBytes>(tile.panels[panel] +
                                         step * kVectors * V::kBytes);
      auto w =
          load<V, Sums>(tile.panels[panel] + (step * kVectors + v) * V::kBytes);
      QRT_UNROLL
      for (int r = 0; r < Rows; ++r)
        sums[panel][r][v] = Math::step(sums[panel][r][v], x[r], w);
    }
  }
  QRT_UNROLL
  for (int index = 0; index < kStreams * kVectors; ++index)
    store<V>(tile.sums + index * V::kBytes,
             sums[index / kVectors / Rows][index / kVectors % Rows]
                 [index % kVectors]);
}

template <typename V, typename Math>
void multiplyStreams(const StreamedTile &shared) {
  const StreamedTile tile = shared;
  if (tile.rowCount == 1)
    multiplyFixedStreams<V, Math, 1>(tile);
  else
    multiplyFixedStreams<V, Math, kStreamedRows>(tile);
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_STREAMKERNELS_H

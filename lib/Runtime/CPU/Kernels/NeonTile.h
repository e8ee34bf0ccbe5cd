//===- NeonTile.h - The 8-bit GEMM tile of Arm ------------------*- C++ -*-===//
//
// The tile takes two rows and two steps at a time. One vector holds their four
// words, row by row, and meets the two vectors of weights that four columns
// have for those steps. The traits `V` add:
//   kZeroRows                     how many rows of zeros must follow the last
//   pairWeights(w)                turns two steps into what multiplyPair reads
//   multiplyPair(sums, x, w)      adds to the 2 x 4 sums, kept in any order
//   rowOf<Rows>(sums, r)          the sums of row r, from those of all pairs
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_NEONTILE_H
#define QRT_CPU_KERNELS_NEONTILE_H

#include "CPU/Kernels/Neon.h"

namespace qrt::cpu {

template <typename V, int Rows, int Vectors>
class NeonTile {
  using Ints = typename V::Ints;
  using TwoWords = Vector<int32_t, 2>;
  static constexpr int kPairs = (Rows + V::kZeroRows + 1) / 2;
  static constexpr int kStepBytes = Vectors * V::kBytes;
  using Sums = Ints[Vectors][kPairs][2];

public:
  static __attribute__((noinline)) void multiply(const Tile &shared) {
    const Tile tile = shared;
    const char *rows[Rows];
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r)
      rows[r] = tile.rows[r] + tile.rowShift;

    Sums sums = {};
    const char *weights = tile.weights;
    uintptr_t prefetch = tile.prefetch;
    int64_t step = 0;
    for (; step + 2 <= tile.steps; step += 2, weights += 2 * kStepBytes) {
      for (int i = 0; i < 2; ++i, prefetch += tile.prefetchStride)
        __builtin_prefetch(reinterpret_cast<const void *>(prefetch), 0, 2);
      int64_t first = tile.offsets[step], second = tile.offsets[step + 1];
      Ints x[kPairs];
      // Only a pair that spans two runs has its words apart.
      if (__builtin_expect(second == first + kWordBytes, 1))
        gather(x, [&](int r) QRT_INLINE_BODY {
          return load<V, TwoWords>(rows[r] + first);
        });
      else
        gather(x, [&](int r) QRT_INLINE_BODY {
          return TwoWords{load<V, int32_t>(rows[r] + first),
                          load<V, int32_t>(rows[r] + second)};
        });
      accumulate</*IsLoneStep=*/false>(sums, x, weights);
    }
    if (step < tile.steps) {
      Ints x[kPairs];
      gather(x, [&](int r) QRT_INLINE_BODY {
        return TwoWords{load<V, int32_t>(rows[r] + tile.offsets[step]), 0};
      });
      accumulate</*IsLoneStep=*/true>(sums, x, weights);
    }
    write(tile, sums);
  }

private:
  /// read(r) gives the two words of row r.
  template <typename Read>
  static QRT_INLINE void gather(Ints (&x)[kPairs], Read read) {
    auto wordsOf = [&](int r) QRT_INLINE_BODY {
      return (int32x2_t)(r < Rows ? read(r) : TwoWords{});
    };
    QRT_UNROLL
    for (int pair = 0; pair < kPairs; ++pair)
      x[pair] = (Ints)vcombine_s32(wordsOf(2 * pair), wordsOf(2 * pair + 1));
  }

  /// A lone last step has not been paired, so it gets a partner of zeros.
  template <bool IsLoneStep>
  static QRT_INLINE void accumulate(Sums &sums, const Ints (&x)[kPairs],
                                    const char *weights) {
    QRT_UNROLL
    for (int v = 0; v < Vectors; ++v, weights += V::kBytes) {
      Ints w[2] = {load<V, Ints>(weights), Ints{}};
      if constexpr (IsLoneStep)
        V::pairWeights(w);
      else
        w[1] = load<V, Ints>(weights + kStepBytes);
      QRT_UNROLL
      for (int pair = 0; pair < kPairs; ++pair)
        V::multiplyPair(sums[v][pair], x[pair], w);
    }
  }

  static QRT_INLINE void write(const Tile &tile, const Sums &sums) {
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      QRT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        char *address = tile.sums + r * tile.sumStride + v * V::kBytes;
        Ints row = V::template rowOf<Rows>(sums[v], r);
        store<V>(address,
                 tile.resume ? V::add(row, load<V, Ints>(address)) : row);
      }
    }
  }
};

/// Counts down through all sizes, rows first, to that of `tile`.
template <typename V, int Size = V::kTileRows * V::kTileVectors - 1>
void multiplyNeonTile(const Tile &tile) {
  constexpr int kRows = Size % V::kTileRows + 1;
  constexpr int kVectors = Size / V::kTileRows + 1;
  if constexpr (Size > 0)
    if (tile.rowCount != kRows || tile.vectors != kVectors)
      return multiplyNeonTile<V, Size - 1>(tile);
  NeonTile<V, kRows, kVectors>::multiply(tile);
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_NEONTILE_H

//===- TileKernels.h - GEMM and depthwise micro-kernels ---------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_TILEKERNELS_H
#define QRT_CPU_KERNELS_TILEKERNELS_H

#include "CPU/Kernels/Vector.h"

namespace qrt::cpu {

template <typename V, typename Operand>
struct IntegerMath {
  using Sums = typename V::Ints;
  using Element = std::make_unsigned_t<Operand>;

  static QRT_INLINE Sums broadcast(const char *address) {
    return load<V, int32_t>(address) - Sums{};
  }
  /// One element a word; the others are zero.
  static QRT_INLINE Sums spread(const char *address) {
    return V::widen(load<V, Vector<Element, V::kLanes>>(address));
  }
  static QRT_INLINE Sums step(Sums sum, Sums x, Sums w) {
    if constexpr (std::is_signed_v<Operand>)
      return V::dotShorts(sum, x, w);
    else
      return V::dot(sum, x, w);
  }
};

template <typename V>
struct FloatMath {
  using Sums = typename V::Floats;
  using Element = float;

  static QRT_INLINE Sums broadcast(const char *address) {
    return splat<V>(load<V, float>(address));
  }
  static QRT_INLINE Sums spread(const char *address) {
    return load<V, Sums>(address);
  }
  static QRT_INLINE Sums step(Sums sum, Sums x, Sums w) {
    return V::multiplyAdd(sum, x, w);
  }
};

template <typename V, typename Math, bool Depthwise, typename Sums, int Rows,
          int Vectors>
QRT_INLINE void addSteps(const Tile &tile, Sums (&sums)[Rows][Vectors]) {
  constexpr int kSpreadBytes = V::kLanes * sizeof(typename Math::Element);
  const char *rows[Rows];
  QRT_UNROLL
  for (int r = 0; r < Rows; ++r)
    rows[r] = tile.rows[r] + tile.rowShift;
  const char *weights = tile.weights;
  uintptr_t prefetch = tile.prefetch;
  for (int64_t step = 0; step < tile.steps; ++step) {
    int64_t offset = tile.offsets[step];
    Sums w[Vectors];
    QRT_UNROLL
    for (int v = 0; v < Vectors; ++v)
      w[v] = load<V, Sums>(weights + v * V::kBytes);
    weights += Vectors * V::kBytes;
    if constexpr (!Depthwise) {
      __builtin_prefetch(reinterpret_cast<const void *>(prefetch), 0, 2);
      prefetch += tile.prefetchStride;
    }
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      QRT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        Sums x = Depthwise ? Math::spread(rows[r] + offset + v * kSpreadBytes)
                           : Math::broadcast(rows[r] + offset);
        sums[r][v] = Math::step(sums[r][v], x, w[v]);
      }
    }
  }
}

/// Holds Rows x Vectors sums in registers over all steps of the tile.
template <typename V, typename Math, bool Depthwise, int Rows, int Vectors>
__attribute__((noinline)) void multiplyFixedTile(const Tile &tile) {
  using Sums = typename Math::Sums;
  char *const memory = tile.sums;
  const int64_t stride = tile.sumStride;

  Sums sums[Rows][Vectors];
  QRT_UNROLL
  for (int r = 0; r < Rows; ++r) {
    QRT_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[r][v] = Sums{};
  }
  if (tile.resume) {
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      QRT_UNROLL
      for (int v = 0; v < Vectors; ++v)
        sums[r][v] = load<V, Sums>(memory + r * stride + v * V::kBytes);
    }
  }

  addSteps<V, Math, Depthwise>(tile, sums);
  QRT_UNROLL
  for (int r = 0; r < Rows; ++r) {
    QRT_UNROLL
    for (int v = 0; v < Vectors; ++v)
      store<V>(memory + r * stride + v * V::kBytes, sums[r][v]);
  }
}

/// Picks the instantiation of the tile's exact size, trying the largest first.
template <typename V, typename Math, bool Depthwise, int Rows = V::kTileRows,
          int Vectors = V::kTileVectors>
void multiplyTile(const Tile &tile) {
  if constexpr (Vectors > 1)
    if (tile.vectors < Vectors)
      return multiplyTile<V, Math, Depthwise, Rows, Vectors - 1>(tile);
  if constexpr (Rows > 1)
    if (tile.rowCount < Rows)
      return multiplyTile<V, Math, Depthwise, Rows - 1, Vectors>(tile);
  multiplyFixedTile<V, Math, Depthwise, Rows, Vectors>(tile);
}

template <typename V>
void startSums(const Tile &shared, const int32_t *starts) {
  const Tile tile = shared;
  for (int r = 0; r < tile.rowCount; ++r) {
    auto start = starts[r] - typename V::Ints{};
    for (int v = 0; v < tile.vectors; ++v)
      store<V>(tile.sums + r * tile.sumStride + v * V::kBytes, start);
  }
}

template <typename V>
void addToTotals(const WideTile &shared) {
  using Longs = typename V::Longs;
  constexpr int kWidth = V::kLanes / 2;
  WideTile tile = shared;
  for (int row = 0; row < tile.rows; ++row) {
    const int64_t *before = tile.starts ? tile.starts : tile.totals;
    for (int64_t column = 0; column < tile.width; column += kWidth) {
      char *address = tile.sums + column * kWordBytes;
      auto sums = __builtin_convertvector(
          load<V, Vector<int32_t, kWidth>>(address), Vector<uint64_t, kWidth>);
      Longs totals =
          load<V, Longs>(before + column) + (Longs)(sums << tile.shift);
      if (tile.isLast)
        store<V>(address, V::roundLongs(totals));
      else
        store<V>(tile.totals + column, totals);
    }
    tile.sums += tile.width * kWordBytes;
    tile.totals += tile.width;
  }
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_TILEKERNELS_H

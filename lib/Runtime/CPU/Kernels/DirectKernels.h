//===- DirectKernels.h - Float products without panels ----------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_DIRECTKERNELS_H
#define QRT_CPU_KERNELS_DIRECTKERNELS_H

#include "CPU/Kernels/RowKernels.h"

#include <utility>

namespace qrt::cpu {

/// Calls body(rows, first row) on tiles of rows; `rows` is a constant.
template <typename Body>
QRT_INLINE void forEachRowTile(int64_t rows, Body body) {
  int64_t row = 0;
  for (; row + kDirectRows <= rows; row += kDirectRows)
    body(std::integral_constant<int, kDirectRows>(), row);
  for (; row < rows; ++row)
    body(std::integral_constant<int, 1>(), row);
}

/// Prefetches the byte `offset` after `base`, which need not exist.
template <typename V>
QRT_INLINE void prefetchByte(const char *base, int64_t offset) {
  __builtin_prefetch(reinterpret_cast<const void *>(
      reinterpret_cast<uintptr_t>(base) + offset));
}

/// Coded rows are short, so they are fetched a line at a time, and further
/// ahead than floats.
constexpr int64_t kCodedRowsAhead = 128;

/// Joins `Count` vectors into one. Each round adds the halves of runs of
/// 2 * Half lanes, which lets two vectors share one. A full set of rounds
/// leaves the sum of vector i in lane i.
template <typename V, int Count, int Half, int... Lane>
QRT_INLINE typename V::Floats
joinVectors(typename V::Floats *sums,
            std::integer_sequence<int, Lane...> lanes) {
  if constexpr (Count == 1) {
    return sums[0];
  } else {
    QRT_UNROLL
    for (int i = 0; i < Count / 2; ++i) {
      typename V::Floats a = sums[i], b = sums[i + Count / 2];
      sums[i] = __builtin_shufflevector(
                    a, b, (Lane & Half ? V::kLanes + Lane - Half : Lane)...) +
                __builtin_shufflevector(
                    a, b, (Lane & Half ? V::kLanes + Lane : Lane + Half)...);
    }
    return joinVectors<V, Count / 2, Half / 2>(sums, lanes);
  }
}

/// The dot products of `Rows` rows with a vector's worth of columns. Each pass
/// takes the columns that the first rounds of joinVectors bring together.
template <typename V, typename Reader, int Rows>
__attribute__((noinline)) void multiplyDots(const DirectTile &tile, int64_t row,
                                            int64_t column) {
  using Floats = typename V::Floats;
  constexpr int kPasses = V::kLanes / kDirectVectors;
  constexpr std::make_integer_sequence<int, V::kLanes> kAllLanes;
  const float *lhs = tile.lhs + row * tile.lhsStride;
  const int64_t ahead = kMaxLanes * tile.rhsStride, last = tile.columns - 1;
  Floats joined[Rows][kPasses];
  QRT_NO_UNROLL
  for (int pass = 0; pass < kPasses; ++pass) {
    // Spare lanes repeat the last column.
    const char *rhs[kDirectVectors];
    QRT_UNROLL
    for (int v = 0; v < kDirectVectors; ++v) {
      int64_t index = column + pass + v * kPasses;
      rhs[v] = tile.rhs + (index < last ? index : last) * tile.rhsStride;
      if constexpr (Reader::kIsCoded)
        for (int64_t at = 0; at < tile.rhsStride; at += kCacheLineBytes)
          prefetchByte<V>(rhs[v], kCodedRowsAhead * tile.rhsStride + at);
    }
    Floats sums[Rows][kDirectVectors] = {};
    forEachVector<V::kLanes>(tile.depth, [&](int64_t k,
                                             int64_t count) QRT_INLINE_BODY {
      Floats x[Rows];
      QRT_UNROLL
      for (int r = 0; r < Rows; ++r)
        x[r] =
            load<V, Floats>(lhs + r * tile.lhsStride + k, count * kWordBytes);
      QRT_UNROLL
      for (int v = 0; v < kDirectVectors; ++v) {
        if constexpr (!Reader::kIsCoded)
          prefetchByte<V>(rhs[v], ahead + k * Reader::kBits / 8);
        Floats w = Reader::loadFloats(rhs[v], k, count);
        QRT_UNROLL
        for (int r = 0; r < Rows; ++r)
          sums[r][v] = V::multiplyAdd(sums[r][v], x[r], w);
      }
    });
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r)
      joined[r][pass] =
          joinVectors<V, kDirectVectors, V::kLanes / 2>(sums[r], kAllLanes);
  }
  QRT_UNROLL
  for (int r = 0; r < Rows; ++r)
    store<V>(tile.sums + (row + r) * tile.sumStride + column,
             joinVectors<V, kPasses, kPasses / 2>(joined[r], kAllLanes));
}

/// The rhs is [column][depth].
template <typename V, typename Reader>
void multiplyTransposed(const DirectTile &tile) {
  for (int64_t column = 0; column < tile.columns; column += V::kLanes)
    forEachRowTile(tile.rows, [&](auto rows, int64_t row) QRT_INLINE_BODY {
      multiplyDots<V, Reader, rows.value>(tile, row, column);
    });
}

/// Holds Rows x Vectors sums in registers over the whole depth. Only a lone
/// vector may have fewer than all its columns.
template <typename V, typename Reader, int Rows, int Vectors>
__attribute__((noinline)) void multiplyStrip(const DirectTile &tile,
                                             int64_t row, int64_t column) {
  using Floats = typename V::Floats;
  constexpr int64_t kStepsAhead = Reader::kIsCoded ? kCodedRowsAhead : 16;
  constexpr int64_t kLineElements = 8 * kCacheLineBytes / Reader::kBits;
  const int64_t left = tile.columns - column;
  const int64_t count = Vectors == 1 && left < V::kLanes ? left : V::kLanes;
  const float *lhs = tile.lhs + row * tile.lhsStride;
  Floats sums[Rows][Vectors] = {};
  QRT_NO_UNROLL
  for (int64_t k = 0; k < tile.depth; ++k) {
    const char *rhs =
        tile.rhs + k * tile.rhsStride + column * Reader::kBits / 8;
    Floats x[Rows];
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r)
      x[r] = splat<V>(lhs[r * tile.lhsStride + k]);
    QRT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      if (v * V::kLanes % kLineElements == 0)
        prefetchByte<V>(rhs, kStepsAhead * tile.rhsStride +
                                 v * V::kLanes * Reader::kBits / 8);
      Floats w = Reader::loadFloats(rhs, v * V::kLanes, count);
      QRT_UNROLL
      for (int r = 0; r < Rows; ++r)
        sums[r][v] = V::multiplyAdd(sums[r][v], x[r], w);
    }
  }
  float *const target = tile.sums + row * tile.sumStride + column;
  const int64_t stride = tile.sumStride;
  QRT_UNROLL
  for (int r = 0; r < Rows; ++r) {
    QRT_UNROLL
    for (int v = 0; v < Vectors; ++v)
      store<V>(target + r * stride + v * V::kLanes, sums[r][v]);
  }
}

/// The rhs is [depth][column].
template <typename V, typename Reader>
void multiplyDirect(const DirectTile &tile) {
  constexpr int kWidth = kDirectVectors * V::kLanes;
  for (int64_t column = 0; column < tile.columns;) {
    bool isWide = column + kWidth <= tile.columns;
    forEachRowTile(tile.rows, [&](auto rows, int64_t row) QRT_INLINE_BODY {
      isWide ? multiplyStrip<V, Reader, rows.value, kDirectVectors>(tile, row,
                                                                    column)
             : multiplyStrip<V, Reader, rows.value, 1>(tile, row, column);
    });
    column += isWide ? kWidth : V::kLanes;
  }
}

template <typename V, RowFormat... Formats>
constexpr void addDirectKernels(Kernels &kernels) {
  ((kernels.direct[Formats] = multiplyDirect<V, RowReader<V, Formats>>), ...);
  ((kernels.directTransposed[Formats] =
        multiplyTransposed<V, RowReader<V, Formats>>),
   ...);
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_DIRECTKERNELS_H

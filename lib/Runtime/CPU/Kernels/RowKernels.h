//===- RowKernels.h - Reading stored keys and values ------------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_ROWKERNELS_H
#define QRT_CPU_KERNELS_ROWKERNELS_H

#include "CPU/Kernels/Vector.h"

#include <utility>

namespace qrt::cpu {

template <typename V>
QRT_INLINE typename V::Ints laneNumbers() {
  typename V::Ints numbers = {};
  QRT_UNROLL
  for (int lane = 0; lane < V::kLanes; ++lane)
    numbers[lane] = lane;
  return numbers;
}

/// Reads `count` elements of a row from element `index` on, which is a multiple
/// of the lanes. The other lanes get finite numbers.
template <typename V, RowFormat Format>
struct RowReader {
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  static constexpr bool kIsCoded = Format >= kByteRows;
  static constexpr int kBits = 32 >> Format;

  /// The integers that a coded row's scale multiplies.
  static QRT_INLINE Ints loadIntegers(const char *row, int64_t index,
                                      int64_t count) {
    if constexpr (Format == kByteRows) {
      return V::widenSigned(
          load<V, Vector<int8_t, V::kLanes>>(row + index, count));
    } else {
      using Words = typename V::Words;
      using Codes = std::conditional_t<(V::kLanes > 8), uint64_t, uint32_t>;
      auto codes = load<V, Codes>(row + index / 2, count / 2);
      Ints lanes = laneNumbers<V>(), words = int32_t(codes) - Ints{};
      if constexpr (V::kLanes > 8)
        words = lanes < 8 ? words : int32_t(codes >> 32) - Ints{};
      // Each lane shifts its code c to the top, and takes 2 * c + 1 from there.
      return (Ints)((Words)words << (Words)(28 - lanes % 8 * 4)) >> 27 | 1;
    }
  }

  /// Without the scale of a coded row.
  static QRT_INLINE Floats loadFloats(const char *row, int64_t index,
                                      int64_t count) {
    if constexpr (kIsCoded)
      return toFloats<V>(loadIntegers(row, index, count));
    else if constexpr (Format == kHalfRows)
      return V::widenHalves(
          load<V, Vector<uint16_t, V::kLanes>>(row + 2 * index, 2 * count));
    else
      return load<V, Floats>(row + index * kWordBytes, count * kWordBytes);
  }
};

template <typename V, RowFormat Format>
void decodeRows(const StoredRows &shared, char *output, int64_t stride) {
  using Reader = RowReader<V, Format>;
  const StoredRows rows = shared;
  for (int64_t number = 0; number < rows.count; ++number, output += stride) {
    const char *row = rows.data + number * rows.stride;
    float scale =
        Reader::kIsCoded ? load<V, float>(row + rows.stride - kWordBytes) : 1;
    forEachVector<V::kLanes>(
        rows.width, [&](int64_t index, int64_t count) QRT_INLINE_BODY {
          store<V>(output + index * kWordBytes,
                   Reader::loadFloats(row, index, count) * scale);
        });
  }
}

template <typename V, RowFormat Format>
void widenRows(const StoredRows &shared, char *output, int64_t stride) {
  const StoredRows rows = shared;
  for (int64_t number = 0; number < rows.count; ++number, output += stride) {
    const char *row = rows.data + number * rows.stride;
    forEachVector<V::kLanes>(
        rows.width, [&](int64_t index, int64_t count) QRT_INLINE_BODY {
          store<V>(output + 2 * index,
                   __builtin_convertvector(
                       RowReader<V, Format>::loadIntegers(row, index, count),
                       Vector<int16_t, V::kLanes>));
        });
  }
}

/// Each word gets one column of two rows. An odd last row is taken twice.
template <typename V, RowFormat Format>
void widenRowsInPairs(const StoredRows &shared, char *output, int64_t stride) {
  using Reader = RowReader<V, Format>;
  using Words = typename V::Words;
  const StoredRows rows = shared;
  for (int64_t number = 0; number < rows.count; number += 2, output += stride) {
    const char *even = rows.data + number * rows.stride;
    const char *odd = number + 1 < rows.count ? even + rows.stride : even;
    forEachVector<V::kLanes>(
        rows.width, [&](int64_t index, int64_t count) QRT_INLINE_BODY {
          store<V>(output + index * kWordBytes,
                   ((Words)Reader::loadIntegers(even, index, count) & 0xffff) |
                       (Words)Reader::loadIntegers(odd, index, count) << 16);
        });
  }
}

template <typename V>
void measureColumns(const StoredRows &shared, const ColumnStatistics &found) {
  using Floats = typename V::Floats;
  const StoredRows rows = shared;
  forEachVector<V::kLanes>(
      rows.width, [&](int64_t index, int64_t count) QRT_INLINE_BODY {
        int64_t bytes = count * kWordBytes;
        const char *address = rows.data + index * kWordBytes;
        Floats sums = {}, squares = {};
        Floats lowest = load<V, Floats>(address, bytes), highest = lowest;
        for (int64_t row = 0; row < rows.count; ++row, address += rows.stride) {
          Floats x = load<V, Floats>(address, bytes);
          sums += x;
          squares += x * x;
          lowest = V::min(x, lowest);
          highest = V::max(x, highest);
        }
        store<V>(found.means + index, sums / float(rows.count), bytes);
        store<V>(found.meanSquares + index, squares / float(rows.count), bytes);
        store<V>(found.lowest + index, lowest, bytes);
        store<V>(found.highest + index, highest, bytes);
      });
}

template <typename V>
void normalizeRows(const StoredRows &shared, const float *centres,
                   const float *factors, float *output) {
  using Floats = typename V::Floats;
  const StoredRows rows = shared;
  forEachVector<V::kLanes>(
      rows.width, [&](int64_t index, int64_t count) QRT_INLINE_BODY {
        int64_t bytes = count * kWordBytes;
        Floats centre =
            centres ? load<V, Floats>(centres + index, bytes) : Floats{};
        Floats factor = load<V, Floats>(factors + index, bytes);
        const char *address = rows.data + index * kWordBytes;
        for (int64_t row = 0; row < rows.count; ++row, address += rows.stride)
          store<V>(output + row * rows.width + index,
                   (load<V, Floats>(address, bytes) - centre) * factor, bytes);
      });
}

/// The stages of a Hadamard transform that lie within one vector.
template <typename V, int Distance = 1, int... Lane>
QRT_INLINE typename V::Floats
rotateLanes(typename V::Floats x, std::integer_sequence<int, Lane...> lanes) {
  if constexpr (Distance == V::kLanes) {
    return x;
  } else {
    typename V::Ints signs = {(Lane & Distance ? INT32_MIN : 0)...};
    return rotateLanes<V, 2 * Distance>(
        __builtin_shufflevector(x, x, (Lane ^ Distance)...) +
            (typename V::Floats)((typename V::Ints)x ^ signs),
        lanes);
  }
}

/// Replaces each pair of T that lies `distance` floats apart by its sum and its
/// difference, and so on for each doubled distance below the order of H.
template <typename V, typename T>
QRT_INLINE void addButterflies(float *row, int64_t width, int64_t distance) {
  for (; (width & distance) == 0; distance *= 2)
    for (int64_t first = 0; first < width; first += 2 * distance)
      for (float *at = row + first; at < row + first + distance;
           at += sizeof(T) / kWordBytes) {
        T low = load<V, T>(at), high = load<V, T>(at + distance);
        store<V>(at, low + high);
        store<V>(at + distance, low - high);
      }
}

template <typename V>
void rotateRow(const float *input, float *output, int64_t width, float factor) {
  using Floats = typename V::Floats;
  if (width % V::kLanes != 0) {
    for (int64_t index = 0; index < width; ++index)
      output[index] = input[index] * factor;
    return addButterflies<V, float>(output, width, 1);
  }
  for (int64_t index = 0; index < width; index += V::kLanes)
    store<V>(output + index,
             rotateLanes<V>(load<V, Floats>(input + index) * factor,
                            std::make_integer_sequence<int, V::kLanes>()));
  addButterflies<V, Floats>(output, width, V::kLanes);
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_ROWKERNELS_H

//===- RowKernels.h - Reading stored keys and values ------------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_ROWKERNELS_H
#define QRT_CPU_KERNELS_ROWKERNELS_H

#include "CPU/Kernels/Vector.h"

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

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_ROWKERNELS_H

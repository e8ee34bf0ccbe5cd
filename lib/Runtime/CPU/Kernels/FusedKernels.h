//===- FusedKernels.h - Products that decode weights in registers -*- C++ -*-=//

#ifndef QRT_CPU_KERNELS_FUSEDKERNELS_H
#define QRT_CPU_KERNELS_FUSEDKERNELS_H

#include "CPU/Kernels/TileKernels.h"
#include "CPU/Kernels/UnpackKernels.h"

namespace qrt::cpu {

/// sum + the dot product of unsigned codes and signed bytes within each word.
template <typename V, int Bits>
QRT_INLINE typename V::Ints
dotCodes(typename V::Ints sum, typename V::Words codes, typename V::Ints x) {
  using Ints = typename V::Ints;
  if constexpr (Bits != kAnyBits && Bits < 8)
    return V::dotSmall(sum, (Ints)codes, x);
  else if constexpr (sizeof(typename V::Activation) == 1)
    return V::dot(sum, (Ints)codes, x);
  else
    return V::dotSmall(sum, (Ints)(codes & 0x0f0f0f0f), x) +
           V::dotSmall(Ints{}, (Ints)(codes >> 4 & 0x0f0f0f0f), x) * 16;
}

/// Multiplies `Rows` rows by the segments of a panel that have `Bits` bits.
template <typename V, int Rows, int Bits>
class FusedMultiplier {
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  using Reader = SegmentReader<V>;
  static constexpr int kVectors = Reader::kVectors;
  /// A small tile sums even and odd quads apart, to hide the latency of a step.
  static constexpr int kChains = Rows * kVectors < 4 ? 2 : 1;
  template <typename T>
  using Block = T[Rows][kVectors];

public:
  /// Takes segments from `index` on, and returns the first of another width.
  template <bool IsInteger>
  static __attribute__((noinline)) int64_t run(const PackedTile &shared,
                                               int64_t index) {
    const PackedTile tile = shared;
    const PackedSegment *segments = tile.panel.segments;
    int64_t totals[Rows * Reader::kWidth];
    const int bits = segments[index].bits;
    for (; index < tile.panel.segmentCount && segments[index].bits == bits;
         ++index) {
      Reader reader(tile.panel, segments[index]);
      Block<Floats> sums;
      if constexpr (IsInteger) {
        if (!sumIntegers(tile, reader, index, totals, sums))
          continue;
      } else {
        sumFloats(tile, reader, index, sums);
      }
      Floats scales[kVectors];
      reader.loadScales(scales);
      forEach([&](int r, int v) QRT_INLINE_BODY {
        char *address = tile.sums + r * Reader::kStepBytes + v * V::kBytes;
        store<V>(address, load<V, Floats>(address) + sums[r][v] * scales[v]);
      });
    }
    return index;
  }

private:
  template <typename Body>
  static QRT_INLINE void forEach(Body body) {
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      QRT_UNROLL
      for (int v = 0; v < kVectors; ++v)
        body(r, v);
    }
  }

  template <typename T>
  static QRT_INLINE T join(const Block<T> (&chains)[kChains], int r, int v) {
    return kChains == 1 ? chains[0][r][v]
                        : chains[0][r][v] + chains[kChains - 1][r][v];
  }

  static QRT_INLINE void sumFloats(const PackedTile &tile, const Reader &reader,
                                   int64_t index, Block<Floats> &sums) {
    const char *input =
        tile.input + tile.panel.segments[index].staged * kWordBytes;
    CodeCenterer<V> center(reader);
    Block<Floats> chains[kChains] = {};
    reader.template forEachQuad<Bits>(
        [&](int64_t quad, int parity, const auto &codes) QRT_INLINE_BODY {
          QRT_UNROLL
          for (int i = 0; i < kQuadCodes; ++i)
            forEach([&](int r, int v) QRT_INLINE_BODY {
              Floats &sum = chains[parity % kChains][r][v];
              Floats x =
                  FloatMath<V>::broadcast(input + r * tile.inputStride +
                                          (quad * kQuadCodes + i) * kWordBytes);
              sum = V::multiplyAdd(sum, x, center(codes[v], v, i));
            });
        });
    forEach([&](int r, int v)
                QRT_INLINE_BODY { sums[r][v] = join(chains, r, v); });
  }

  /// Returns whether the group is complete, and then gives its `sums`.
  static QRT_INLINE bool sumIntegers(const PackedTile &tile,
                                     const Reader &reader, int64_t index,
                                     int64_t *totals, Block<Floats> &sums) {
    const PackedSegment &segment = tile.panel.segments[index];
    auto broadcast = [&](const char *row, int r, int64_t word) QRT_INLINE_BODY {
      return IntegerMath<V, uint8_t>::broadcast(row + r * tile.inputStride +
                                                word * kWordBytes);
    };
    Block<Ints> chains[kChains] = {};
    Ints zeroPoints[kVectors];
    QRT_UNROLL
    for (int v = 0; v < kVectors; ++v)
      zeroPoints[v] = reader.loadZeroPoints(v);
    forEach([&](int r, int v) QRT_INLINE_BODY {
      // A segment's sum of bytes fits the low half of a word.
      static_assert(kMaxSegmentCodes * INT8_MIN >= INT16_MIN);
      chains[0][r][v] = V::dotShorts(
          Ints{}, broadcast(tile.inputSums, r, index), -zeroPoints[v] & 0xffff);
    });
    const char *input = tile.input + segment.staged;
    reader.template forEachQuad<Bits>(
        [&](int64_t quad, int parity, const auto &codes) QRT_INLINE_BODY {
          forEach([&](int r, int v) QRT_INLINE_BODY {
            Ints &sum = chains[parity % kChains][r][v];
            sum = dotCodes<V, Bits>(sum, codes[v], broadcast(input, r, quad));
          });
        });

    if (segment.startsGroup && segment.endsGroup) {
      forEach([&](int r, int v) QRT_INLINE_BODY {
        sums[r][v] = toFloats<V>(join(chains, r, v));
      });
      return true;
    }
    static constexpr int64_t kZeros[Reader::kWidth] = {};
    Block<Ints> part;
    forEach([&](int r, int v)
                QRT_INLINE_BODY { part[r][v] = join(chains, r, v); });
    addToTotals<V>({reinterpret_cast<char *>(part), totals, Rows,
                    Reader::kWidth, /*shift=*/0,
                    segment.startsGroup ? kZeros : nullptr, segment.endsGroup});
    forEach([&](int r, int v)
                QRT_INLINE_BODY { sums[r][v] = (Floats)part[r][v]; });
    return segment.endsGroup;
  }
};

/// Picks the kernel for the width of segment `index`. Rare widths share one, as
/// do several rows of floats, which spend little of their time on decoding.
template <typename V, bool IsInteger, int Rows, int Bits = kMaxCodeBits>
int64_t multiplySegments(const PackedTile &tile, int64_t index) {
  if constexpr (Bits == kAnyBits) {
    return FusedMultiplier<V, Rows, Bits>::template run<IsInteger>(tile, index);
  } else {
    if constexpr (Bits != 1 && Bits != 7 && (IsInteger || Rows == 1))
      if (tile.panel.segments[index].bits == Bits)
        return FusedMultiplier<V, Rows, Bits>::template run<IsInteger>(tile,
                                                                       index);
    return multiplySegments<V, IsInteger, Rows, Bits - 1>(tile, index);
  }
}

template <typename V, bool IsInteger>
void multiplyFused(const PackedTile &tile) {
  for (int64_t index = 0; index < tile.panel.segmentCount;)
    index = tile.rowCount == 1
                ? multiplySegments<V, IsInteger, 1>(tile, index)
                : multiplySegments<V, IsInteger, kFusedRows>(tile, index);
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_FUSEDKERNELS_H

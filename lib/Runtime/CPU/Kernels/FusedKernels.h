//===- FusedKernels.h - Products that decode weights in registers -*- C++ -*-=//

#ifndef QRT_CPU_KERNELS_FUSEDKERNELS_H
#define QRT_CPU_KERNELS_FUSEDKERNELS_H

#include "CPU/Kernels/TileKernels.h"
#include "CPU/Kernels/UnpackKernels.h"

namespace qrt::cpu {

/// Sums the dot products of unsigned codes and signed bytes within each word.
template <typename V, int Bits>
class CodeSum {
  using Ints = typename V::Ints;
  static constexpr bool kIsSmall = Bits != kAnyBits && Bits < 8;
  /// How many quads the halves of a word can sum, or 0 to use whole words.
  static constexpr int kHalfQuads = !V::kSumsPairsInHalves || !kIsSmall ? 0
                                    : Bits <= 4 ? kBlockQuads
                                                : 1 << (7 - Bits);

public:
  QRT_INLINE void start(Ints value) { words = value; }

  /// `place` is that of `quad` in its block.
  QRT_INLINE void add(int64_t quad, int place, typename V::Words codes,
                      Ints x) {
    if constexpr (kHalfQuads != 0) {
      static_assert(kHalfQuads * 2 * ((1 << Bits) - 1) * INT8_MIN >= INT16_MIN);
      if (place % kHalfQuads == 0 && quad != 0) {
        words = total();
        halves = Ints{};
      }
      halves = V::dotHalves(halves, (Ints)codes, x);
    } else if constexpr (kIsSmall) {
      words = V::dotSmall(words, (Ints)codes, x);
    } else if constexpr (sizeof(typename V::Activation) == 1) {
      words = V::dot(words, (Ints)codes, x);
    } else {
      words = V::dotSmall(words, (Ints)(codes & 0x0f0f0f0f), x) +
              V::dotSmall(Ints{}, (Ints)(codes >> 4 & 0x0f0f0f0f), x) * 16;
    }
  }

  QRT_INLINE Ints total() const {
    if constexpr (kHalfQuads != 0)
      return V::dotShorts(words, halves, 0x00010001 - Ints{});
    else
      return words;
  }

private:
  Ints words = {}, halves = {};
};

/// Multiplies `Rows` rows by the segments of a panel that have `Bits` bits.
template <typename V, int Rows, int Bits, Extent Size = Extent::Any>
class FusedMultiplier {
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  using Reader = SegmentReader<V>;
  static constexpr int kVectors = Reader::kVectors;
  /// A small tile sums even and odd steps apart, to hide their latency.
  static constexpr int kChains = Rows * kVectors < 4 ? 2 : 1;
  template <typename T>
  using Block = T[Rows][kVectors];
  using Totals = int64_t[Rows == 1 ? kStreams : 1][Rows * Reader::kWidth];

public:
  /// Takes segments from `index` on, and returns the first that needs another
  /// kernel.
  template <bool IsInteger>
  static __attribute__((noinline)) int64_t run(const PackedTile &shared,
                                               int64_t index) {
    const PackedTile tile = shared;
    const PackedSegment *segments = tile.panel.segments;
    Totals totals;
    const int bits = segments[index].bits;
    do
      addSegments<IsInteger>(tile, segments[index], index, totals);
    while (++index < tile.panel.segmentCount && segments[index].bits == bits &&
           (!IsInteger || segments[index].repeats == 0));
    return index;
  }

  /// Takes segment `index` and its repeats, which lie at equal distances, and
  /// returns the next one.
  static __attribute__((noinline)) int64_t runRepeats(const PackedTile &shared,
                                                      int64_t index) {
    const PackedTile tile = shared;
    PackedSegment segment = tile.panel.segments[index];
    segment.bits = Bits;
    const int64_t distance = segment.codes - segment.scales +
                             segment.size * Bits / 8 * Reader::kWidth;
    Totals totals;
    for (const int64_t end = index + segment.repeats; index < end; ++index) {
      addSegments<true>(tile, segment, index, totals);
      segment.scales += distance;
      segment.codes += distance;
      segment.staged += segment.size;
    }
    return index;
  }

private:
  /// Adds this segment of each of the tile's panels.
  template <bool IsInteger>
  static QRT_INLINE void addSegments(const PackedTile &tile,
                                     const PackedSegment &segment,
                                     int64_t index, Totals &totals) {
    PackedPanel panel = tile.panel;
    char *output = tile.sums;
    QRT_NO_UNROLL
    for (int stream = 0; stream < (Rows == 1 ? tile.panelCount : 1); ++stream) {
      addSegment<IsInteger>(tile, Reader(panel, segment), index, totals[stream],
                            output);
      panel.data += tile.panelBytes;
      output += kFusedRows * Reader::kStepBytes;
    }
  }

  template <bool IsInteger>
  static QRT_INLINE void addSegment(const PackedTile &tile,
                                    const Reader &reader, int64_t index,
                                    int64_t *totals, char *output) {
    // This branches, which is cheapest while no sums are in registers.
    Floats scales[kVectors];
    reader.loadScales(scales);
    Block<Floats> sums;
    if constexpr (IsInteger) {
      if (!sumIntegers(tile, reader, index, totals, sums))
        return;
    } else {
      sumFloats(tile, reader, sums);
    }
    forEach([&](int r, int v) QRT_INLINE_BODY {
      char *address = output + r * Reader::kStepBytes + v * V::kBytes;
      store<V>(address, load<V, Floats>(address) + sums[r][v] * scales[v]);
    });
  }

  template <typename Body>
  static QRT_INLINE void forEach(Body body) {
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      QRT_UNROLL
      for (int v = 0; v < kVectors; ++v)
        body(r, v);
    }
  }

  static QRT_INLINE void sumFloats(const PackedTile &tile, const Reader &reader,
                                   Block<Floats> &sums) {
    const char *input = tile.input + reader.segment.staged * kWordBytes;
    CodeCenterer<V> center(reader);
    Block<Floats> chains[kChains] = {};
    reader.template forEachQuad<Bits>(
        [&](int64_t quad, int, const auto &codes) QRT_INLINE_BODY {
          QRT_UNROLL
          for (int i = 0; i < kQuadCodes; ++i)
            forEach([&](int r, int v) QRT_INLINE_BODY {
              Floats &sum = chains[i % kChains][r][v];
              Floats x =
                  FloatMath<V>::broadcast(input + r * tile.inputStride +
                                          (quad * kQuadCodes + i) * kWordBytes);
              sum = V::multiplyAdd(sum, x, center(codes[v], v, i));
            });
        });
    forEach([&](int r, int v) QRT_INLINE_BODY {
      sums[r][v] = chains[0][r][v];
      if (kChains == 2)
        sums[r][v] += chains[kChains - 1][r][v];
    });
  }

  /// Returns whether the group is complete, and then gives its `sums`.
  static QRT_INLINE bool sumIntegers(const PackedTile &tile,
                                     const Reader &reader, int64_t index,
                                     int64_t *totals, Block<Floats> &sums) {
    const PackedSegment &segment = reader.segment;
    auto broadcast = [&](const char *row, int r, int64_t word) QRT_INLINE_BODY {
      return IntegerMath<V, uint8_t>::broadcast(row + r * tile.inputStride +
                                                word * kWordBytes);
    };
    // An addition of halves has no latency to hide.
    constexpr int kUsedChains = V::kSumsPairsInHalves ? 1 : kChains;
    Block<CodeSum<V, Bits>> chains[kUsedChains];
    Ints zeroPoints[kVectors];
    QRT_UNROLL
    for (int v = 0; v < kVectors; ++v)
      zeroPoints[v] = reader.loadZeroPoints(v);
    forEach([&](int r, int v) QRT_INLINE_BODY {
      // A segment's sum of bytes fits the low half of a word.
      static_assert(kMaxSegmentCodes * INT8_MIN >= INT16_MIN);
      chains[0][r][v].start(V::dotShorts(Ints{},
                                         broadcast(tile.inputSums, r, index),
                                         -zeroPoints[v] & 0xffff));
    });
    const char *input = tile.input + segment.staged;
    reader.template forEachQuad<Bits, Size>(
        [&](int64_t quad, int place, const auto &codes) QRT_INLINE_BODY {
          forEach([&](int r, int v) QRT_INLINE_BODY {
            chains[place % kUsedChains][r][v].add(quad, place, codes[v],
                                                  broadcast(input, r, quad));
          });
        });
    auto join = [&](int r, int v) QRT_INLINE_BODY {
      Ints sum = chains[0][r][v].total();
      return kUsedChains == 1 ? sum
                              : sum + chains[kUsedChains - 1][r][v].total();
    };

    if (Size != Extent::Any || (segment.startsGroup && segment.endsGroup)) {
      forEach([&](int r, int v)
                  QRT_INLINE_BODY { sums[r][v] = toFloats<V>(join(r, v)); });
      return true;
    }
    static constexpr int64_t kZeros[Reader::kWidth] = {};
    Block<Ints> part;
    forEach([&](int r, int v) QRT_INLINE_BODY { part[r][v] = join(r, v); });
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

template <typename V, bool IsInteger, int Rows>
void multiplyRows(const PackedTile &tile) {
  for (int64_t index = 0; index < tile.panel.segmentCount;) {
    const PackedSegment &segment = tile.panel.segments[index];
    if (!IsInteger || segment.repeats == 0)
      index = multiplySegments<V, IsInteger, Rows>(tile, index);
    else if (segment.size == kBlockCodes)
      index =
          FusedMultiplier<V, Rows, kUsualBits, Extent::OneBlock>::runRepeats(
              tile, index);
    else
      index =
          FusedMultiplier<V, Rows, kUsualBits, Extent::WholeBlocks>::runRepeats(
              tile, index);
  }
}

template <typename V, bool IsInteger>
void multiplyFused(const PackedTile &tile) {
  tile.rowCount == 1 ? multiplyRows<V, IsInteger, 1>(tile)
                     : multiplyRows<V, IsInteger, kFusedRows>(tile);
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_FUSEDKERNELS_H

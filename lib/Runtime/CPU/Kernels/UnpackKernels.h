//===- UnpackKernels.h - Decoding low-bit weights ---------------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_UNPACKKERNELS_H
#define QRT_CPU_KERNELS_UNPACKKERNELS_H

#include "CPU/Kernels/Vector.h"

namespace qrt::cpu {

/// As a template argument: the segment's width, read at run time.
constexpr int kAnyBits = 0;

/// As a template argument: what is known of a segment. All but the first are
/// whole groups.
enum class Extent { Any, WholeBlocks, OneBlock };

/// Reads one segment of a panel. `v` counts the vectors of channels.
template <typename V>
class SegmentReader {
public:
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  using Words = typename V::Words;
  static constexpr int kVectors = V::kTileVectors;
  static constexpr int64_t kWidth = kVectors * V::kLanes;
  static constexpr int64_t kStepBytes = kVectors * V::kBytes;

  QRT_INLINE SegmentReader(const PackedPanel &panel,
                           const PackedSegment &segment)
      : panel(panel), segment(segment) {}

  QRT_INLINE void loadScales(Floats (&scales)[kVectors]) const {
    const char *address = panel.data + segment.scales;
    prefetchAhead<V, kPrefetchBytes>(address);
    auto loadShorts = [address](int v) QRT_INLINE_BODY {
      return load<V, Vector<uint16_t, V::kLanes>>(address + v * V::kBytes / 2);
    };
    QRT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      if (panel.scaleType == QRT_F32)
        scales[v] = load<V, Floats>(address + v * V::kBytes);
      else if (panel.scaleType == QRT_F16)
        scales[v] = V::widenHalves(loadShorts(v));
      else
        scales[v] = (Floats)((Words)V::widen(loadShorts(v)) << 16);
    }
  }

  QRT_INLINE Ints loadZeroPoints(int v) const {
    if (!panel.hasZeroPoints)
      return (1 << (segment.bits - 1)) - Ints{};
    int64_t scaleBytes = panel.scaleType == QRT_F32 ? kWordBytes : 2;
    return V::widen(load<V, Vector<uint8_t, V::kLanes>>(
        panel.data + segment.scales + kWidth * scaleBytes + v * V::kLanes));
  }

  /// Calls body(quad, place, codes) on each quad, whose codes are bytes. With
  /// a fixed width, the shifts, the masks and the place in a block of quads are
  /// constants; otherwise that place is 0.
  template <int Bits, Extent Size = Extent::Any, typename Body>
  QRT_INLINE void forEachQuad(Body body) const {
    constexpr int kUnrolled = Bits == kAnyBits ? 1 : kBlockQuads;
    const int64_t bits = Bits == kAnyBits ? segment.bits : Bits;
    const int64_t quads = (segment.size + kQuadCodes - 1) / kQuadCodes;
    const char *start = panel.data + segment.codes;
    for (uint64_t first = 0;; first += kUnrolled) {
      const char *block = start + first * bits / 8 * kStepBytes;
      QRT_UNROLL
      for (int quad = 0; quad < kUnrolled; ++quad) {
        Words codes[kVectors];
        loadQuad(block, (Bits == kAnyBits ? first * bits % 8 : quad * bits),
                 bits, codes);
        body(first + quad, quad, codes);
        if (Size == Extent::Any && int64_t(first) + quad + 1 == quads)
          return;
      }
      if (Size == Extent::OneBlock ||
          (Size == Extent::WholeBlocks && int64_t(first) + kUnrolled == quads))
        return;
    }
  }

  const PackedPanel &panel;
  const PackedSegment &segment;

private:
  /// A wide panel is the only stream, so it must reach further.
  static constexpr int kPrefetchBytes =
      kStepBytes > kWidestStreamedStep ? 4096 : 2048;

  static QRT_INLINE uint32_t maskBytes(int bits) {
    return ((1u << bits) - 1) * 0x01010101u;
  }

  static QRT_INLINE void loadQuad(const char *block, int firstBit, int bits,
                                  Words (&codes)[kVectors]) {
    const char *step = block + firstBit / 8 * kStepBytes;
    int shift = firstBit % 8, lowBits = bits < 8 - shift ? bits : 8 - shift;
    if (shift + bits >= 8)
      prefetchAhead<V, kPrefetchBytes>(step);
    QRT_UNROLL
    for (int v = 0; v < kVectors; ++v)
      codes[v] =
          load<V, Words>(step + v * V::kBytes) >> shift & maskBytes(lowBits);
    if (lowBits == bits)
      return;
    QRT_UNROLL
    for (int v = 0; v < kVectors; ++v)
      codes[v] |= (load<V, Words>(step + kStepBytes + v * V::kBytes) &
                   maskBytes(bits - lowBits))
                  << lowBits;
  }
};

/// Gives float(code - zero point) exactly, without a conversion: a power of two
/// plus the code cancels against the same sum for the zero point.
template <typename V>
class CodeCenterer {
public:
  using Floats = typename V::Floats;
  using Words = typename V::Words;

  QRT_INLINE explicit CodeCenterer(const SegmentReader<V> &reader) {
    QRT_UNROLL
    for (int v = 0; v < V::kTileVectors; ++v) {
      QRT_UNROLL
      for (int index = 0; index < V::kPowers; ++index)
        origins[v][index] =
            V::addToPower((Words)reader.loadZeroPoints(v) << 8 * index, index);
    }
  }

  /// Code `index` of a quad of vector `v`.
  QRT_INLINE Floats operator()(Words quad, int v, int index) const {
    return V::addToPower(quad, index) - origins[v][index % V::kPowers];
  }

private:
  Floats origins[V::kTileVectors][V::kPowers];
};

/// The usual widths have code of their own.
template <typename V, int Bits = kMaxCodeBits>
void unpackSegment(const PackedPanel &panel, const PackedSegment &segment,
                   char *weights) {
  if constexpr (Bits != kAnyBits)
    if (segment.bits != Bits)
      return unpackSegment<V, Bits == kUsualBits ? kAnyBits : kUsualBits>(
          panel, segment, weights);
  using Reader = SegmentReader<V>;
  Reader reader(panel, segment);
  CodeCenterer<V> center(reader);
  typename V::Floats scales[Reader::kVectors];
  reader.loadScales(scales);
  reader.template forEachQuad<Bits>(
      [&](int64_t, int, const auto &codes) QRT_INLINE_BODY {
        QRT_UNROLL
        for (int index = 0; index < kQuadCodes; ++index) {
          QRT_UNROLL
          for (int v = 0; v < Reader::kVectors; ++v, weights += V::kBytes)
            store<V>(weights, center(codes[v], v, index) * scales[v]);
        }
      });
  // A padding weight might have overflowed, and 0 * infinity is not 0.
  if (int64_t padding = -segment.size & (kQuadCodes - 1))
    __builtin_memset(weights - padding * Reader::kStepBytes, 0,
                     padding * Reader::kStepBytes);
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_UNPACKKERNELS_H

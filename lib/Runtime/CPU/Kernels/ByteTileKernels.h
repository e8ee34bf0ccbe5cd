//===- ByteTileKernels.h - Many rows times 4-bit codes ----------*- C++ -*-===//
//
// Many rows share the work of turning codes into w = code - zero point. With
// u = x + 128,
//
//   sum(w * x) = sum(w * u) - 128 * sum(w)
//
// and the last term is the start of each block's sum. Where that sum is kept in
// two halves of 16 bits, each may wrap on the way and still ends at the exact
// value, since half a block of w * x fits.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_BYTETILEKERNELS_H
#define QRT_CPU_KERNELS_BYTETILEKERNELS_H

#include "CPU/Kernels/TileKernels.h"
#include "CPU/Kernels/UnpackKernels.h"

namespace qrt::cpu {

/// Adds u * w in whole words, or in their halves where that is faster.
template <typename V, typename Ints>
QRT_INLINE Ints addQuad(Ints sum, Ints u, Ints w) {
  if constexpr (V::kSumsPairsInHalves)
    return V::dotHalves(sum, u, w);
  else
    return V::dot(sum, u, w);
}

template <typename V>
void unpackBytes(const PackedPanel &shared, int64_t first, int64_t count,
                 char *weights) {
  using Reader = SegmentReader<V>;
  using Ints = typename V::Ints;
  using Bytes = Vector<uint8_t, V::kBytes>;
  static_assert(kBlockCodes / 2 * ((1 << kUsualBits) - 1) * -INT8_MIN <=
                INT16_MAX);
  const PackedPanel panel = shared;
  const Ints flip = int32_t(0x80808080) - Ints{};
  for (int64_t index = first; index < first + count; ++index) {
    const PackedSegment segment = panel.segments[index];
    Reader reader(panel, segment);
    typename V::Floats scales[Reader::kVectors];
    reader.loadScales(scales);
    Bytes zeroPoints[Reader::kVectors];
    QRT_UNROLL
    for (int v = 0; v < Reader::kVectors; ++v, weights += V::kBytes) {
      store<V>(weights, scales[v]);
      zeroPoints[v] = (Bytes)(reader.loadZeroPoints(v) * 0x01010101);
    }
    Ints starts[Reader::kVectors];
    reader.template forEachQuad<kUsualBits, Extent::WholeBlocks>(
        [&](int64_t, int place, const auto &codes) QRT_INLINE_BODY {
          QRT_UNROLL
          for (int v = 0; v < Reader::kVectors; ++v) {
            char *block = weights + v * V::kBytes;
            store<V>(block + (1 + place) * Reader::kStepBytes,
                     (Bytes)codes[v] - zeroPoints[v]);
            starts[v] = addQuad<V>(place == 0 ? Ints{} : starts[v], flip,
                                   (Ints)(zeroPoints[v] - (Bytes)codes[v]));
            if (place + 1 == kBlockQuads)
              store<V>(block, starts[v]);
          }
          if (place + 1 == kBlockQuads)
            weights += (1 + kBlockQuads) * Reader::kStepBytes;
        });
  }
}

template <typename V, int Rows, bool HasOneBlock>
__attribute__((noinline)) void multiplyUnpackedAs(const UnpackedTile &shared) {
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  constexpr int kVectors = V::kTileVectors;
  constexpr int64_t kStepBytes = kVectors * V::kBytes;
  auto forEach = [](auto body) QRT_INLINE_BODY {
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      QRT_UNROLL
      for (int v = 0; v < kVectors; ++v)
        body(r, v);
    }
  };
  const UnpackedTile tile = shared;
  const char *input = tile.input, *weights = tile.weights;
  for (int64_t group = 0; group < tile.groups; ++group) {
    // The compiler would copy the float sums to the stack, and back.
    asm("" ::: "memory");
    const char *scales = weights;
    weights += kStepBytes;
    Ints totals[Rows][kVectors] = {};
    QRT_NO_UNROLL
    for (int64_t block = 0; block < (HasOneBlock ? 1 : tile.blocksPerGroup);
         ++block) {
      Ints sums[Rows][kVectors];
      forEach([&](int r, int v) QRT_INLINE_BODY {
        sums[r][v] = load<V, Ints>(weights + v * V::kBytes);
        if (!V::kSumsPairsInHalves)
          sums[r][v] += totals[r][v];
      });
      QRT_UNROLL
      for (int quad = 0; quad < kBlockQuads; ++quad, input += kQuadCodes) {
        weights += kStepBytes;
        forEach([&](int r, int v) QRT_INLINE_BODY {
          sums[r][v] = addQuad<V>(
              sums[r][v],
              IntegerMath<V, uint8_t>::broadcast(input + r * tile.inputStride),
              load<V, Ints>(weights + v * V::kBytes));
        });
      }
      weights += kStepBytes;
      forEach([&](int r, int v) QRT_INLINE_BODY {
        totals[r][v] =
            V::kSumsPairsInHalves
                ? V::dotShorts(totals[r][v], sums[r][v], 0x00010001 - Ints{})
                : sums[r][v];
      });
    }
    forEach([&](int r, int v) QRT_INLINE_BODY {
      char *sum = tile.sums + r * kStepBytes + v * V::kBytes;
      store<V>(sum, load<V, Floats>(sum) +
                        toFloats<V>(totals[r][v]) *
                            load<V, Floats>(scales + v * V::kBytes));
    });
  }
}

template <typename V, int Rows = V::kTileRows>
void multiplyUnpacked(const UnpackedTile &tile) {
  if constexpr (Rows > 1)
    if (tile.rowCount < Rows)
      return multiplyUnpacked<V, Rows - 1>(tile);
  tile.blocksPerGroup == 1 ? multiplyUnpackedAs<V, Rows, true>(tile)
                           : multiplyUnpackedAs<V, Rows, false>(tile);
}

template <typename V>
constexpr void addByteTileKernels(Kernels &kernels) {
  kernels.unpackBytes = unpackBytes<V>;
  kernels.multiplyUnpacked = multiplyUnpacked<V>;
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_BYTETILEKERNELS_H

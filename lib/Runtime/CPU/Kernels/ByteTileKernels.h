//===- ByteTileKernels.h - Many rows times 4-bit codes ----------*- C++ -*-===//
//
// Many rows share the work of turning codes into w = code - zero point. With
// u = x + 128,
//
//   sum(w * x) = sum(w * u) - 128 * sum(w)
//
// and the last term is the start of each block's sum. Half a block of w * x
// fits 16 bits, so sums that wrap on the way still end at the exact value.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_BYTETILEKERNELS_H
#define QRT_CPU_KERNELS_BYTETILEKERNELS_H

#include "CPU/Kernels/TileKernels.h"
#include "CPU/Kernels/UnpackKernels.h"

namespace qrt::cpu {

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
            starts[v] = V::dotHalves(place == 0 ? Ints{} : starts[v], flip,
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
    for (int index = 0; index < Rows * kVectors; ++index)
      body(index / kVectors, index % kVectors);
  };
  const UnpackedTile tile = shared;
  const char *input = tile.input, *weights = tile.weights;
  for (int64_t group = 0; group < tile.groups; ++group) {
    const char *scales = weights;
    weights += kStepBytes;
    Ints totals[Rows][kVectors] = {};
    QRT_NO_UNROLL
    for (int64_t block = 0; block < (HasOneBlock ? 1 : tile.blocksPerGroup);
         ++block) {
      Ints halves[Rows][kVectors];
      forEach([&](int r, int v) QRT_INLINE_BODY {
        halves[r][v] = load<V, Ints>(weights + v * V::kBytes);
      });
      QRT_UNROLL
      for (int quad = 0; quad < kBlockQuads; ++quad, input += kQuadCodes) {
        weights += kStepBytes;
        forEach([&](int r, int v) QRT_INLINE_BODY {
          halves[r][v] = V::dotHalves(
              halves[r][v],
              IntegerMath<V, uint8_t>::broadcast(input + r * tile.inputStride),
              load<V, Ints>(weights + v * V::kBytes));
        });
      }
      weights += kStepBytes;
      forEach([&](int r, int v) QRT_INLINE_BODY {
        totals[r][v] =
            V::dotShorts(totals[r][v], halves[r][v], 0x00010001 - Ints{});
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

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_BYTETILEKERNELS_H

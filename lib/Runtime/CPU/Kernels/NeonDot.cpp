//===- NeonDot.cpp - Kernels for NEON with the dot product ----------------===//
//
// SDOT multiplies i8 by i8, but activations are u8. Flipping the top bit gives
// x - 128, and x * w = (x - 128) * w - (0 - 128) * w. The last term is what a
// row of zeros gets, so a tile computes one such row for all its others.
//
//===----------------------------------------------------------------------===//

#include "CPU/Kernels/MakeKernels.h"
#include "CPU/Kernels/NeonTile.h"

using namespace qrt::cpu;

namespace {
struct NeonDot : NeonTraits<NeonDot> {
  // With the row of zeros, the sums take 24 of the 32 registers.
  static constexpr int kTileRows = 5;
  static constexpr int kZeroRows = 1;

  static QRT_INLINE int8x16_t flip(Ints x) {
    return (int8x16_t)((Bytes)x ^ 128);
  }
  static QRT_INLINE Ints dot(Ints sum, Ints x, Ints w) {
    return subtract(dotSmall(sum, (Ints)flip(x), w),
                    dotSmall(Ints{}, (Ints)flip(Ints{}), w));
  }

  static QRT_INLINE void pairWeights(Ints (&)[2]) {}
  template <int Row>
  static QRT_INLINE Ints multiplyRow(Ints sum, int8x16_t x,
                                     const Ints (&w)[2]) {
    int32x4_t half =
        vdotq_laneq_s32((int32x4_t)sum, (int8x16_t)w[0], x, 2 * Row);
    return (Ints)vdotq_laneq_s32(half, (int8x16_t)w[1], x, 2 * Row + 1);
  }
  static QRT_INLINE void multiplyPair(Ints (&sums)[2], Ints x,
                                      const Ints (&w)[2]) {
    sums[0] = multiplyRow<0>(sums[0], flip(x), w);
    sums[1] = multiplyRow<1>(sums[1], flip(x), w);
  }
  template <int Rows>
  static QRT_INLINE Ints rowOf(const Ints (*sums)[2], int r) {
    return subtract(sums[r / 2][r % 2], sums[Rows / 2][Rows % 2]);
  }
};
} // namespace

constexpr Kernels qrt::cpu::kNeonDotKernels = [] {
  Kernels kernels = makeKernels<NeonDot>();
  kernels.gemmInteger = multiplyNeonTile<NeonDot>;
  kernels.streamInteger = nullptr;
  return kernels;
}();

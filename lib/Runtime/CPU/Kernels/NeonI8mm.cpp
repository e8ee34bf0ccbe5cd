//===- NeonI8mm.cpp - Kernels for NEON with int8 matrix products ----------===//
//
// USMMLA multiplies two rows of eight u8 by two columns of eight i8, and adds
// the 2 x 2 products row by row. Eight bytes are two steps, so a panel puts
// the two words of each column side by side.
//
//===----------------------------------------------------------------------===//

#include "CPU/Kernels/MakeKernels.h"
#include "CPU/Kernels/NeonTile.h"

using namespace qrt::cpu;

namespace {
struct NeonI8mm : NeonTraits<NeonI8mm> {
  // 24 sums, 3 pairs of rows and 2 weights take 29 of the 32 registers.
  static constexpr int kTileRows = 6;
  static constexpr int kZeroRows = 0;

  static QRT_INLINE Ints dot(Ints sum, Ints x, Ints w) {
    return (Ints)vusdotq_s32((int32x4_t)sum, (uint8x16_t)x, (int8x16_t)w);
  }

  /// Afterwards w[0] has columns 0 and 1, and w[1] columns 2 and 3.
  static QRT_INLINE void pairWeights(Ints (&w)[2]) {
    auto first = (int32x4_t)w[0], second = (int32x4_t)w[1];
    w[0] = (Ints)vzip1q_s32(first, second);
    w[1] = (Ints)vzip2q_s32(first, second);
  }
  static QRT_INLINE void multiplyPair(Ints (&sums)[2], Ints x,
                                      const Ints (&w)[2]) {
    QRT_UNROLL
    for (int half = 0; half < 2; ++half)
      sums[half] = (Ints)vusmmlaq_s32((int32x4_t)sums[half], (uint8x16_t)x,
                                      (int8x16_t)w[half]);
  }
  template <int Rows>
  static QRT_INLINE Ints rowOf(const Ints (*sums)[2], int r) {
    auto left = (int64x2_t)sums[r / 2][0], right = (int64x2_t)sums[r / 2][1];
    return (Ints)(r % 2 ? vzip2q_s64(left, right) : vzip1q_s64(left, right));
  }
};
} // namespace

static void pairSteps(char *panel, int64_t steps, int64_t stepBytes) {
  using V = NeonI8mm;
  for (; steps >= 2; steps -= 2, panel += 2 * stepBytes)
    for (char *first = panel; first < panel + stepBytes; first += V::kBytes) {
      V::Ints w[2] = {load<V, V::Ints>(first),
                      load<V, V::Ints>(first + stepBytes)};
      V::pairWeights(w);
      store<V>(first, w[0]);
      store<V>(first + stepBytes, w[1]);
    }
}

constexpr Kernels qrt::cpu::kNeonI8mmKernels = [] {
  Kernels kernels = makeKernels<NeonI8mm>();
  kernels.gemmInteger = multiplyNeonTile<NeonI8mm>;
  kernels.streamInteger = nullptr;
  kernels.pairSteps = pairSteps;
  return kernels;
}();

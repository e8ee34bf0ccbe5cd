//===- Portable.cpp - Kernels in generic vectors --------------------------===//

#include "CPU/Kernels/MakeKernels.h"

using namespace qrt::cpu;

namespace {
struct Portable : VectorTraits<Portable, 4> {
  static constexpr int kTileRows = 4;
  static constexpr int kTileVectors = 2;
  using Activation = uint16_t;
  using Halves = Vector<uint16_t, 8>;

  /// Adds both halves of each word, read as signed.
  static QRT_INLINE Ints addHalves(Ints sum, Halves halves) {
    Ints pairs = ((Ints)((Words)halves << 16) >> 16) + ((Ints)halves >> 16);
    return (Ints)((Words)sum + (Words)pairs);
  }
  /// The product of a u8 and an i8 fits an i16.
  static QRT_INLINE Ints dot(Ints sum, Ints x, Ints w) {
    return addHalves(sum, (Halves)x * (Halves)w);
  }
  /// So does the sum of two products of a u7 and an i8.
  static QRT_INLINE Ints dotSmall(Ints sum, Ints x, Ints w) {
    using Shorts = Vector<int16_t, 8>;
    auto even = (Halves)((Shorts)((Halves)w << 8) >> 8);
    auto odd = (Halves)((Shorts)w >> 8);
    return addHalves(sum, ((Halves)x & 255) * even + ((Halves)x >> 8) * odd);
  }
  static QRT_INLINE Ints dotShorts(Ints sum, Ints x, Ints w) {
    using Wide = Vector<int32_t, 8>;
    Wide p = __builtin_convertvector((Vector<int16_t, 8>)x, Wide) *
             __builtin_convertvector((Vector<int16_t, 8>)w, Wide);
    Words pairs = (Words)Ints{p[0], p[2], p[4], p[6]} +
                  (Words)Ints{p[1], p[3], p[5], p[7]};
    return (Ints)((Words)sum + pairs);
  }
  static QRT_INLINE Floats multiplyAdd(Floats sum, Floats x, Floats w) {
    return sum + x * w;
  }
  /// Floats near 1.5 * 2^23 are one apart, so adding it rounds.
  static QRT_INLINE Ints round(Floats x) {
    constexpr float kShift = 0x1.8p23f;
    x = x == x ? x : Floats{};
    return __builtin_convertvector((x + kShift) - kShift, Ints);
  }
};
} // namespace

constexpr Kernels qrt::cpu::kPortableKernels = makeKernels<Portable>();

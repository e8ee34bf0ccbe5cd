//===- Avx256.h - Traits that AVX2 and AVX-VNNI share -----------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_AVX256_H
#define QRT_CPU_KERNELS_AVX256_H

#include "CPU/Kernels/Vector.h"

#include <immintrin.h>

namespace qrt::cpu {

template <typename V>
struct Avx256Traits : VectorTraits<V, 8> {
  using Floats = Vector<float, 8>;
  using Ints = Vector<int32_t, 8>;
  using Bytes = Vector<uint8_t, 8>;

  // 12 sums, 2 weights, a broadcast and a product take all 16 registers.
  static constexpr int kTileRows = 6;
  static constexpr int kTileVectors = 2;

  static QRT_INLINE Floats multiplyAdd(Floats sum, Floats x, Floats w) {
    return _mm256_fmadd_ps(x, w, sum);
  }
  /// NaN gives 0x80000000.
  static QRT_INLINE Ints round(Floats x) { return (Ints)_mm256_cvtps_epi32(x); }
  static QRT_INLINE Floats max(Floats a, Floats b) {
    return _mm256_max_ps(a, b);
  }
  static QRT_INLINE Floats min(Floats a, Floats b) {
    return _mm256_min_ps(a, b);
  }

  static QRT_INLINE Ints widen(Bytes x) {
    return (Ints)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)x));
  }
  static QRT_INLINE Ints widen(Vector<uint16_t, 8> x) {
    return (Ints)_mm256_cvtepu16_epi32((__m128i)x);
  }
  static QRT_INLINE Bytes narrow(Ints x) {
    // Gathers bytes 0, 4, 8 and 12 in each half, then joins the halves.
    __m256i halves =
        _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0c080400));
    return (Bytes)_mm_cvtsi128_si64(_mm_unpacklo_epi32(
        _mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
  }
  /// Word v of each half takes the low bytes of that half of x[v].
  static QRT_INLINE Vector<uint8_t, 32> narrowFour(const Ints (&x)[4]) {
    auto gather = [&](int v) QRT_INLINE_BODY {
      return _mm256_shuffle_epi8((__m256i)x[v], _mm256_set1_epi32(0x0c080400));
    };
    __m256i words =
        _mm256_unpacklo_epi64(_mm256_unpacklo_epi32(gather(0), gather(1)),
                              _mm256_unpacklo_epi32(gather(2), gather(3)));
    return (Vector<uint8_t, 32>)_mm256_permutevar8x32_epi32(
        words, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
  }
};

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_AVX256_H

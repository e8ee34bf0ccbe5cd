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
  static QRT_INLINE Ints widen(Vector<int16_t, 8> x) {
    return (Ints)_mm256_cvtepi16_epi32((__m128i)x);
  }
  static QRT_INLINE Ints widenSigned(Vector<int8_t, 8> x) {
    return (Ints)_mm256_cvtepi8_epi32(_mm_cvtsi64_si128((int64_t)x));
  }
  static QRT_INLINE Floats widenHalves(Vector<uint16_t, 8> x) {
    return _mm256_cvtph_ps((__m128i)x);
  }
  /// Half of each word makes room for 2^23, which a shuffle then joins to
  /// either byte of the other half.
  static constexpr int kPowers = 1;
  static QRT_INLINE Floats addToPower(Vector<uint32_t, 8> words, int index) {
    __m256i power = _mm256_set1_epi16(0x4b00);
    __m256i joined = index < 2
                         ? _mm256_blend_epi16((__m256i)words, power, 0xaa)
                         : _mm256_blend_epi16((__m256i)words, power, 0x55);
    Ints starts = {0, 4, 8, 12, 0, 4, 8, 12};
    Ints choice =
        starts * 0x01010101 + (index < 2 ? 0x03020200 : 0x01000000) + index;
    return (Floats)_mm256_shuffle_epi8(joined, (__m256i)choice);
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
    return inOrder(words);
  }
  static QRT_INLINE Vector<uint8_t, 32> inOrder(__m256i words) {
    return (Vector<uint8_t, 32>)_mm256_permutevar8x32_epi32(
        words, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
  }

  /// The packs saturate, and work within halves like narrowFour.
  static QRT_INLINE Vector<uint8_t, 32> narrowClamped(const Ints (&x)[4],
                                                      int32_t zeroPoint,
                                                      int32_t low,
                                                      int32_t high) {
    // From `low` on, every code is an unsigned byte.
    auto pack = [&](int first) QRT_INLINE_BODY {
      return _mm256_adds_epi16(
          _mm256_packs_epi32((__m256i)x[first], (__m256i)x[first + 1]),
          _mm256_set1_epi16(int16_t(zeroPoint - low)));
    };
    __m256i above = _mm256_min_epu8(_mm256_packus_epi16(pack(0), pack(2)),
                                    _mm256_set1_epi8(char(high - low)));
    return inOrder(above) + uint8_t(low);
  }

  /// AVX2 cannot convert int64. Doubles in [2^52, 2^53) are one apart, so
  /// adding to the bits of the middle one converts values below 2^51 exactly.
  static QRT_INLINE Vector<float, 4> roundLongs(Vector<int64_t, 4> x) {
    __m256d middle = _mm256_set1_pd(0x1.8p52);
    __m256i bits = _mm256_add_epi64((__m256i)x, (__m256i)middle);
    if (!_mm256_testz_si256(bits ^ (__m256i)middle,
                            _mm256_set1_epi64x(-(int64_t(1) << 52))))
      return VectorTraits<V, 8>::roundLongs(x);
    return _mm256_cvtpd_ps((__m256d)bits - middle);
  }

  /// A shuffle reads 16 entries, and gives 0 where an index has its top bit.
  static QRT_INLINE void lookup(const char *input, char *output, int64_t count,
                                const char *table) {
    auto x = (__m256i)load<V, Ints>(input, count);
    __m256i low = x & _mm256_set1_epi8(0x7f), halves[2] = {};
    QRT_UNROLL
    for (int first = 0; first < 128; first += 16) {
      __m256i index = _mm256_adds_epu8(low ^ _mm256_set1_epi8(char(first)),
                                       _mm256_set1_epi8(0x70));
      for (int half = 0; half < 2; ++half)
        halves[half] |= _mm256_shuffle_epi8(
            _mm256_broadcastsi128_si256(
                (__m128i)load<V, Vector<char, 16>>(table + half * 128 + first)),
            index);
    }
    store<V>(output, (Ints)_mm256_blendv_epi8(halves[0], halves[1], x), count);
  }
};

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_AVX256_H

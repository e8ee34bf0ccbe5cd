//===- Avx512Vnni.cpp - Kernels for AVX-512 VNNI --------------------------===//

#include "CPU/Kernels/ByteTileKernels.h"
#include "CPU/Kernels/MakeKernels.h"

#include <immintrin.h>

using namespace qrt::cpu;

namespace {
struct Avx512Vnni : VectorTraits<Avx512Vnni, 16> {
  // 24 sums, 4 weights and a broadcast take 29 of the 32 registers.
  static constexpr int kTileRows = 6;
  static constexpr int kTileVectors = 4;
  using Activation = uint8_t;

  static QRT_INLINE Ints dot(Ints sum, Ints x, Ints w) {
    return (Ints)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)x, (__m512i)w);
  }
  static QRT_INLINE Ints dotShorts(Ints sum, Ints x, Ints w) {
    return (Ints)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)x, (__m512i)w);
  }
  static QRT_INLINE Floats multiplyAdd(Floats sum, Floats x, Floats w) {
    return _mm512_fmadd_ps(x, w, sum);
  }
  /// NaN gives 0x80000000.
  static QRT_INLINE Ints round(Floats x) { return (Ints)_mm512_cvtps_epi32(x); }
  static QRT_INLINE Floats max(Floats a, Floats b) {
    return _mm512_max_ps(a, b);
  }
  static QRT_INLINE Floats min(Floats a, Floats b) {
    return _mm512_min_ps(a, b);
  }
  static QRT_INLINE Ints widen(Vector<uint8_t, 16> x) {
    return (Ints)_mm512_cvtepu8_epi32((__m128i)x);
  }
  static QRT_INLINE Ints widen(Vector<uint16_t, 16> x) {
    return (Ints)_mm512_cvtepu16_epi32((__m256i)x);
  }
  static QRT_INLINE Ints widen(Vector<int16_t, 16> x) {
    return (Ints)_mm512_cvtepi16_epi32((__m256i)x);
  }
  static QRT_INLINE Floats widenHalves(Vector<uint16_t, 16> x) {
    return _mm512_cvtph_ps((__m256i)x);
  }

  /// Word v of each 128-bit block takes the low bytes of that block of x[v];
  /// transposing the 4 x 4 words then restores the order.
  static QRT_INLINE Vector<uint8_t, 64> narrowFour(const Ints (&x)[4]) {
    __m512i lowBytes = _mm512_set1_epi32(0x0c080400);
    __m512i words = _mm512_shuffle_epi8((__m512i)x[0], lowBytes);
    QRT_UNROLL
    for (int v = 1; v < 4; ++v)
      words = _mm512_mask_shuffle_epi8(words, 0x000f000f000f000fULL << 4 * v,
                                       (__m512i)x[v], lowBytes);
    return inOrder(words);
  }
  static QRT_INLINE Vector<uint8_t, 64> inOrder(__m512i words) {
    Ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (Vector<uint8_t, 64>)_mm512_permutexvar_epi32((__m512i)order, words);
  }

  /// The packs saturate, and work within 128-bit blocks like narrowFour.
  static QRT_INLINE Vector<uint8_t, 64> narrowClamped(const Ints (&x)[4],
                                                      int32_t zeroPoint,
                                                      int32_t low,
                                                      int32_t high) {
    // From `low` on, every code is an unsigned byte.
    auto pack = [&](int first) QRT_INLINE_BODY {
      return _mm512_adds_epi16(
          _mm512_packs_epi32((__m512i)x[first], (__m512i)x[first + 1]),
          _mm512_set1_epi16(int16_t(zeroPoint - low)));
    };
    __m512i above = _mm512_min_epu8(_mm512_packus_epi16(pack(0), pack(2)),
                                    _mm512_set1_epi8(char(high - low)));
    return inOrder(above) + uint8_t(low);
  }

  static QRT_INLINE Ints interleave(const char *const *rows, int64_t offset,
                                    int count, int /*bits*/) {
    Ints lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    __m512i words = {};
    QRT_UNROLL
    for (int row = 0; row < count; ++row) {
      __m512i bytes = _mm512_broadcast_i32x4(_mm_loadu_si128(
          reinterpret_cast<const __m128i *>(rows[row] + offset)));
      words =
          row == 0
              ? _mm512_shuffle_epi8(bytes, (__m512i)(lanes * 0x01010101))
              : _mm512_mask_shuffle_epi8(words, 0x1111111111111111ULL << row,
                                         bytes, (__m512i)(lanes * 0x01010101));
    }
    return (Ints)words;
  }

  /// Permuting bytes needs VBMI, so this permutes pairs of entries, for the
  /// even and the odd bytes in turn.
  static QRT_INLINE void lookup(const char *input, char *output, int64_t count,
                                const char *table) {
    using Pairs = Vector<uint16_t, 32>;
    auto findLowBytes = [table](Pairs x) QRT_INLINE_BODY {
      auto findInHalf = [x](const char *half) QRT_INLINE_BODY {
        return (Pairs)_mm512_permutex2var_epi16(_mm512_loadu_si512(half),
                                                (__m512i)(x >> 1),
                                                _mm512_loadu_si512(half + 64));
      };
      Pairs pair = (x & 128) != 0 ? findInHalf(table + 128) : findInHalf(table);
      return (x & 1) != 0 ? pair >> 8 : pair;
    };
    Pairs x = load<Avx512Vnni, Pairs>(input, count);
    store<Avx512Vnni>(
        output, (findLowBytes(x) & 255) | findLowBytes(x >> 8) << 8, count);
  }

  template <typename T>
  static QRT_INLINE T loadFirst(const void *address, int64_t bytes) {
    if constexpr (sizeof(T) == 64)
      return (T)_mm512_maskz_loadu_epi8(maskOf(bytes), address);
    else if constexpr (sizeof(T) == 32)
      return (T)_mm256_maskz_loadu_epi8(maskOf(bytes), address);
    else if constexpr (sizeof(T) == 16)
      return (T)_mm_maskz_loadu_epi8(maskOf(bytes), address);
    else
      return VectorTraits::loadFirst<T>(address, bytes);
  }
  template <typename T>
  static QRT_INLINE void storeFirst(void *address, T value, int64_t bytes) {
    if constexpr (sizeof(T) == 64)
      _mm512_mask_storeu_epi8(address, maskOf(bytes), (__m512i)value);
    else if constexpr (sizeof(T) == 32)
      _mm256_mask_storeu_epi8(address, maskOf(bytes), (__m256i)value);
    else if constexpr (sizeof(T) == 16)
      _mm_mask_storeu_epi8(address, maskOf(bytes), (__m128i)value);
    else
      VectorTraits::storeFirst(address, value, bytes);
  }
  static QRT_INLINE uint64_t maskOf(int64_t bytes) {
    return (uint64_t(1) << bytes) - 1;
  }
};
} // namespace

constexpr Kernels qrt::cpu::kAvx512VnniKernels = [] {
  Kernels kernels = makeKernels<Avx512Vnni>();
  kernels.gemmAndFinish = multiplyAndFinish<Avx512Vnni>;
  addByteTileKernels<Avx512Vnni>(kernels);
  return kernels;
}();

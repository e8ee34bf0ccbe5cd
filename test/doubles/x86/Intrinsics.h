//===- Intrinsics.h - AVX-512 and VNNI in terms of AVX2 ---------*- C++ -*-===//
//
// SIMDe has most of the intrinsics that the kernels use. The rest follow
// Intel's Intrinsics Guide.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_DOUBLES_X86_INTRINSICS_H
#define QRT_DOUBLES_X86_INTRINSICS_H

// A copy in each unrolled kernel would take minutes to compile.
#define SIMDE_NO_INLINE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

namespace qrt::emulator {

/// Touches no byte outside the mask.
static void copyMasked(void *target, const void *source, uint64_t mask,
                       int bytes) {
  for (int index = 0; index < bytes; ++index)
    if (mask >> index & 1)
      static_cast<char *>(target)[index] =
          static_cast<const char *>(source)[index];
}

template <typename T>
static T loadMasked(uint64_t mask, const void *address) {
  T value = {};
  copyMasked(&value, address, mask, sizeof(T));
  return value;
}

template <typename T>
static void storeMasked(void *address, uint64_t mask, T value) {
  copyMasked(address, &value, mask, sizeof(T));
}

/// The halves of a 512-bit result, each from 8 elements of the operand.
template <typename Result, typename Part, typename Operand, typename Convert>
static Result byHalves(Operand operand, Convert convert) {
  Result result;
  for (int half = 0; half < 2; ++half) {
    Part part = {};
    __builtin_memcpy(
        &part, reinterpret_cast<char *>(&operand) + half * sizeof(Operand) / 2,
        sizeof(Operand) / 2);
    auto converted = convert(part);
    __builtin_memcpy(reinterpret_cast<char *>(&result) +
                         half * sizeof(converted),
                     &converted, sizeof(converted));
  }
  return result;
}

} // namespace qrt::emulator

#define QRT_BY_HALVES(Result, Part, convert, x)                                \
  qrt::emulator::byHalves<Result, Part>(                                       \
      x, [](Part part) { return convert(part); })

#undef _mm256_dpbusd_avx_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#undef _mm256_dpwssd_avx_epi32
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32
#undef _mm_maskz_loadu_epi8
#define _mm_maskz_loadu_epi8 qrt::emulator::loadMasked<__m128i>
#undef _mm_mask_storeu_epi8
#define _mm_mask_storeu_epi8 qrt::emulator::storeMasked
#undef _mm256_maskz_loadu_epi8
#define _mm256_maskz_loadu_epi8 qrt::emulator::loadMasked<__m256i>
#undef _mm256_mask_storeu_epi8
#define _mm256_mask_storeu_epi8 qrt::emulator::storeMasked
#undef _mm512_maskz_loadu_epi8
#define _mm512_maskz_loadu_epi8 qrt::emulator::loadMasked<__m512i>
#undef _mm512_mask_storeu_epi8
#define _mm512_mask_storeu_epi8 qrt::emulator::storeMasked
#undef _mm512_cvtepi16_epi32
#define _mm512_cvtepi16_epi32(x)                                               \
  QRT_BY_HALVES(__m512i, __m128i, _mm256_cvtepi16_epi32, x)
#undef _mm512_cvtepu16_epi32
#define _mm512_cvtepu16_epi32(x)                                               \
  QRT_BY_HALVES(__m512i, __m128i, _mm256_cvtepu16_epi32, x)
#undef _mm512_cvtepu8_epi32
#define _mm512_cvtepu8_epi32(x)                                                \
  QRT_BY_HALVES(__m512i, __m128i, _mm256_cvtepu8_epi32, x)
#undef _mm512_cvtph_ps
#define _mm512_cvtph_ps(x) QRT_BY_HALVES(__m512, __m128i, _mm256_cvtph_ps, x)
#undef _mm512_cvtps_epi32
#define _mm512_cvtps_epi32(x)                                                  \
  QRT_BY_HALVES(__m512i, __m256, _mm256_cvtps_epi32, x)

#endif // QRT_DOUBLES_X86_INTRINSICS_H

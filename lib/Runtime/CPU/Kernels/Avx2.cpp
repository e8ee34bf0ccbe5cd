//===- Avx2.cpp - Kernels for AVX2 with FMA -------------------------------===//

#include "CPU/Kernels/Avx256.h"
#include "CPU/Kernels/ByteTileKernels.h"
#include "CPU/Kernels/MakeKernels.h"
#include "CPU/Kernels/OutlierKernels.h"

using namespace qrt::cpu;

namespace {
struct Avx2 : Avx256Traits<Avx2> {
  /// AVX2's u8 x i8 instruction saturates at 255 * 127 + 255 * 127, so both
  /// operands are widened, unless the outlier weights are split off.
  using Activation = int16_t;
  static constexpr bool kSumsPairsInHalves = true;

  static QRT_INLINE Ints dotShorts(Ints sum, Ints x, Ints w) {
    return (Ints)_mm256_add_epi32((__m256i)sum,
                                  _mm256_madd_epi16((__m256i)x, (__m256i)w));
  }
  static QRT_INLINE Ints dotSmall(Ints sum, Ints x, Ints w) {
    return dotShorts(sum, (Ints)_mm256_maddubs_epi16((__m256i)x, (__m256i)w),
                     (Ints)_mm256_set1_epi16(1));
  }
  static QRT_INLINE Ints dotHalves(Ints sum, Ints x, Ints w) {
    sum = (Ints)_mm256_add_epi16((__m256i)sum,
                                 _mm256_maddubs_epi16((__m256i)x, (__m256i)w));
    // The compiler would reorder a chain of these, and spill its products.
    asm("" : "+x"(sum));
    return sum;
  }

  /// Touches no memory past the first `count` words.
  static QRT_INLINE Words loadWords(const char *address, int64_t count) {
    if (count == kLanes)
      return load<Avx2, Words>(address);
    return (Words)_mm256_maskload_epi32(
        reinterpret_cast<const int *>(address),
        (__m256i)(laneNumbers<Avx2>() < int32_t(count)));
  }

  static QRT_INLINE Ints interleave(const char *const *rows, int64_t offset,
                                    int count, int /*bits*/) {
    __m128i first = _mm_loadu_si64(rows[0] + offset);
    if (count == 1)
      return (Ints)_mm256_cvtepu8_epi32(first);
    return (Ints)_mm256_cvtepu8_epi16(
        _mm_unpacklo_epi8(first, _mm_loadu_si64(rows[1] + offset)));
  }
};

struct SaturatingMath : IntegerMath<Avx2, uint8_t> {
  static QRT_INLINE Sums step(Sums sum, Sums x, Sums w) {
    return Avx2::dotSmall(sum, x, w);
  }
};
} // namespace

constexpr Kernels qrt::cpu::kAvx2Kernels = [] {
  Kernels kernels = makeKernels<Avx2>();
  kernels.gemmSaturating = multiplyTile<Avx2, SaturatingMath, false>;
  kernels.transposeRows = transposeRows<Avx2>;
  kernels.multiplyOutliers = multiplyOutliers<Avx2>;
  kernels.streamSaturating = multiplyStreams<Avx2, SaturatingMath>;
  kernels.gemmAndFinish = multiplyAndFinish<Avx2>;
  kernels.gemmSaturatingAndFinish = multiplyAndFinish<Avx2, SaturatingMath>;
  addByteTileKernels<Avx2>(kernels);
  return kernels;
}();

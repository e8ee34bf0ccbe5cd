//===- AvxVnni.cpp - Kernels for AVX-VNNI ---------------------------------===//

#include "CPU/Kernels/Avx256.h"
#include "CPU/Kernels/ByteTileKernels.h"
#include "CPU/Kernels/MakeKernels.h"

using namespace qrt::cpu;

namespace {
struct AvxVnni : Avx256Traits<AvxVnni> {
  using Activation = uint8_t;

  static QRT_INLINE Ints dot(Ints sum, Ints x, Ints w) {
    return (Ints)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)x, (__m256i)w);
  }
  static QRT_INLINE Ints dotShorts(Ints sum, Ints x, Ints w) {
    return (Ints)_mm256_dpwssd_avx_epi32((__m256i)sum, (__m256i)x, (__m256i)w);
  }
};
} // namespace

constexpr Kernels qrt::cpu::kAvxVnniKernels = [] {
  Kernels kernels = makeKernels<AvxVnni>();
  addByteTileKernels<AvxVnni>(kernels);
  return kernels;
}();

//===- OperandKernels.h - Preparing the left operand ------------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_OPERANDKERNELS_H
#define QRT_CPU_KERNELS_OPERANDKERNELS_H

#include "CPU/Kernels/Vector.h"

namespace qrt::cpu {

template <typename V, typename Source, typename Operand>
void stage(const char *input, char *output, int64_t size, int32_t flip) {
  constexpr int kWidth = V::kBytes / sizeof(Operand);
  forEachVector<kWidth>(
      size, [&](int64_t index, int64_t count) QRT_INLINE_BODY {
        auto values = load<V, Vector<Source, kWidth>>(
            input + index * sizeof(Source), count * sizeof(Source));
        store<V>(output + index * sizeof(Operand),
                 __builtin_convertvector(values ^ Source(flip),
                                         Vector<Operand, kWidth>),
                 count * sizeof(Operand));
      });
}

template <typename V>
void sumRows(const char *input, int32_t *sums, int64_t rows, int64_t width,
             int32_t flip, int32_t factor) {
  using Words = typename V::Words;
  // The zeros that fill up a row's last vector are flipped too.
  uint32_t excess = uint32_t(-width & (V::kBytes - 1)) * flip;
  for (int64_t row = 0; row < rows; ++row, input += width) {
    Words lanes = {};
    forEachVector<V::kBytes>(width, [&](int64_t index,
                                        int64_t count) QRT_INLINE_BODY {
      Words bytes = load<V, Words>(input + index, count) ^ (flip * 0x01010101u);
      Words pairs = (bytes & 0x00ff00ff) + (bytes >> 8 & 0x00ff00ff);
      lanes += (pairs & 0xffff) + (pairs >> 16);
    });
    uint32_t sum = 0;
    for (int lane = 0; lane < V::kLanes; ++lane)
      sum += lanes[lane];
    sums[row] = int32_t((sum - excess) * factor);
  }
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_OPERANDKERNELS_H

//===- RightOperand.h - The right matrix of a matmul ------------*- C++ -*-===//

#ifndef QRT_CPU_GEMM_RIGHTOPERAND_H
#define QRT_CPU_GEMM_RIGHTOPERAND_H

#include "CPU/Gemm/Gemm.h"

namespace qrt::cpu {

/// The layout of a [depth][columns] right matrix.
PanelLayout chooseMatrixLayout(const Kernels &kernels,
                               const qrt_matmul_desc &desc, int64_t depth,
                               int64_t columns);

/// Lays out a thread's memory: the interleaved right matrix, then the
/// corrections for both zero points.
class RightOperand {
public:
  RightOperand(const qrt_matmul_desc &desc, const Gemm &gemm);

  int64_t bytes() const { return plan.bytes(); }

  /// Makes `matrix` the weights of `gemm`, whose input is set, for `share`.
  void prepare(Gemm &gemm, Share share, const char *matrix, char *memory) const;

private:
  void interleaveIntegers(const Gemm &gemm, const Panel &panel,
                          const char *matrix, char *memory) const;

  const qrt_matmul_desc &desc;
  MemoryPlan<kCacheLine> plan;
  int64_t wideCorrectionsAt, correctionsAt, multipliersAt, rowCorrectionsAt;
  /// A panel of a transposed integer matrix, as [depth][column].
  int64_t restoredAt = 0;
};

} // namespace qrt::cpu

#endif // QRT_CPU_GEMM_RIGHTOPERAND_H

//===- RightOperand.h - The right matrix of a matmul ------------*- C++ -*-===//

#ifndef QRT_CPU_GEMM_RIGHTOPERAND_H
#define QRT_CPU_GEMM_RIGHTOPERAND_H

#include "CPU/Gemm/Gemm.h"

namespace qrt::cpu {

/// The layout of a [depth][columns] right matrix.
PanelLayout chooseMatrixLayout(const Kernels &kernels,
                               const qrt_matmul_desc &desc, int64_t depth,
                               int64_t columns);

/// A thread's interleaved right matrix and the corrections for both zero
/// points.
class RightOperand {
public:
  static int64_t bytes(const qrt_matmul_desc &desc, const Gemm &gemm);

  RightOperand(const qrt_matmul_desc &desc, const Gemm &gemm, char *memory);

  /// Makes `matrix` the weights of `gemm`, whose input is set, for `share`.
  void prepare(Gemm &gemm, Share share, const char *matrix) const;

private:
  void interleaveIntegers(const Gemm &gemm, const Panel &panel,
                          const char *matrix) const;

  const qrt_matmul_desc &desc;
  char *interleaved;
  int64_t *wideCorrections;
  int32_t *corrections;
  float *multipliers;
  int32_t *rowCorrections;
  /// A panel of a transposed integer matrix, as [depth][column].
  char *restored;
};

} // namespace qrt::cpu

#endif // QRT_CPU_GEMM_RIGHTOPERAND_H

//===- DirectMatmul.h - Float matmuls of few rows ---------------*- C++ -*-===//

#ifndef QRT_CPU_GEMM_DIRECTMATMUL_H
#define QRT_CPU_GEMM_DIRECTMATMUL_H

#include "CPU/Context.h"

namespace qrt::cpu {

/// The checked arguments of a matmul whose output is not empty.
struct Matmul {
  bool isTransposed() const { return desc.rhs_layout & QRT_RHS_TRANSPOSED; }
  int64_t batch() const { return lhs->shape[0]; }
  int64_t rows() const { return lhs->shape[1]; }
  int64_t depth() const { return lhs->shape[2]; }
  int64_t columns() const { return output->shape[2]; }

  qrt_matmul_desc desc;
  const qrt_tensor *lhs, *rhs, *residual, *output;
};

/// Whether `matmul` is one of floats with too few rows to repay interleaving
/// the rhs into panels.
bool prefersDirectMatmul(const Context &context, const Matmul &matmul);

/// Enough workspace for runDirectMatmul on any few rows of `matmul`.
int64_t directMatmulBytes(const Context &context, const Matmul &matmul);

/// Multiplies by the rhs where it lies, if prefersDirectMatmul says so.
qrt_status runDirectMatmul(Context &context, const Matmul &matmul);

} // namespace qrt::cpu

#endif // QRT_CPU_GEMM_DIRECTMATMUL_H

//===- DirectMatmul.h - Float matmuls of few rows ---------------*- C++ -*-===//

#ifndef QRT_CPU_GEMM_DIRECTMATMUL_H
#define QRT_CPU_GEMM_DIRECTMATMUL_H

#include "CPU/Operators.h"

namespace qrt::cpu {

/// Whether `matmul` is one of floats with too few rows to repay interleaving
/// the rhs into panels.
bool prefersDirectMatmul(const Context &context, const Matmul &matmul);

/// Enough workspace for runDirectMatmul on any few rows of `matmul`.
int64_t directMatmulBytes(const Context &context, const Matmul &matmul);

/// Multiplies by the rhs where it lies, if prefersDirectMatmul says so.
qrt_status runDirectMatmul(Context &context, const Matmul &matmul);

} // namespace qrt::cpu

#endif // QRT_CPU_GEMM_DIRECTMATMUL_H

//===- Blas.h - Matrix products through cuBLASLt ----------------*- C++ -*-===//

#ifndef QRT_CUDA_BLAS_H
#define QRT_CUDA_BLAS_H

#include "CUDA/Context.h"

namespace qrt::cuda {

/// Depths and column counts are padded to a multiple of this. The library's
/// int8 kernels need 4, and its fastest ones 16.
constexpr int64_t kBlasMultiple = 16;
constexpr int64_t kBlasScratchBytes = 4 << 20;
/// Larger batches take several calls.
constexpr int64_t kMaxBlasBatch = UINT16_MAX;

/// sums[b][r][c] = dot(lhs[b][r], rhs[b][c]), on dense arrays aligned to 16
/// bytes.
struct BlasProduct {
  /// QRT_I8 gives i32 sums; QRT_F16 and QRT_F32 give f32 sums.
  qrt_dtype dtype;
  int64_t batch, rows, columns, depth;
  const void *lhs, *rhs;
  void *sums;
  /// kBlasScratchBytes of the workspace.
  void *scratch;
};

qrt_status openBlas(Context &context);
void closeBlas(Context &context);
qrt_status multiply(Context &context, const BlasProduct &product);

} // namespace qrt::cuda

#endif // QRT_CUDA_BLAS_H

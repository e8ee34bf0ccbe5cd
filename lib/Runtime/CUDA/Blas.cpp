//===- Blas.cpp - Matrix products through cuBLASLt ------------------------===//
//
// The library is column-major, so it computes sums' = rhs * lhs' with both
// operands contiguous along the depth: the one form that its int8 kernels take.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Blas.h"

#include <cublasLt.h>

using namespace qrt;
using namespace qrt::cuda;

static qrt_status checkBlas(Context &context, cublasStatus_t code) {
  if (code == CUBLAS_STATUS_SUCCESS)
    return QRT_OK;
  qrt_status status = code == CUBLAS_STATUS_ALLOC_FAILED    ? QRT_OUT_OF_MEMORY
                      : code == CUBLAS_STATUS_NOT_SUPPORTED ? QRT_UNSUPPORTED
                                                            : QRT_DEVICE_ERROR;
  return context.refuse(status, "cuBLASLt failed: %s",
                        cublasLtGetStatusString(code));
}

#define QRT_TRY_BLAS(call) QRT_TRY(checkBlas(context, call))

qrt_status cuda::openBlas(Context &context) {
  cublasLtHandle_t handle = nullptr;
  QRT_TRY_BLAS(cublasLtCreate(&handle));
  context.blas = handle;
  return QRT_OK;
}

void cuda::closeBlas(Context &context) { cublasLtDestroy(context.blas); }

/// Describes `batch` dense matrices of `count` vectors of `length` elements.
static qrt_status describeMatrices(Context &context, cudaDataType type,
                                   int32_t batch, int64_t count, int64_t length,
                                   cublasLtMatrixLayoutOpaque_t &layout) {
  int64_t stride = count * length;
  QRT_TRY_BLAS(cublasLtMatrixLayoutInit(&layout, type, length, count, length));
  if (batch == 1)
    return QRT_OK;
  QRT_TRY_BLAS(cublasLtMatrixLayoutSetAttribute(
      &layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof(batch)));
  return checkBlas(context,
                   cublasLtMatrixLayoutSetAttribute(
                       &layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                       &stride, sizeof(stride)));
}

/// By default the heuristic assumes an alignment of 256 bytes.
static qrt_status describeMemory(Context &context,
                                 cublasLtMatmulPreferenceOpaque_t &preference) {
  uint64_t scratchBytes = kBlasScratchBytes;
  uint32_t alignment = 16;
  QRT_TRY_BLAS(cublasLtMatmulPreferenceInit(&preference));
  for (auto operand : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                       CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                       CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
                       CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
    QRT_TRY_BLAS(cublasLtMatmulPreferenceSetAttribute(
        &preference, operand, &alignment, sizeof(alignment)));
  return checkBlas(context,
                   cublasLtMatmulPreferenceSetAttribute(
                       &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                       &scratchBytes, sizeof(scratchBytes)));
}

/// The batch is at most kMaxBlasBatch.
static qrt_status multiplyBatch(Context &context, const BlasProduct &product) {
  bool isInteger = product.dtype == QRT_I8;
  cudaDataType operandType = isInteger                  ? CUDA_R_8I
                             : product.dtype == QRT_F16 ? CUDA_R_16F
                                                        : CUDA_R_32F;
  cudaDataType sumType = isInteger ? CUDA_R_32I : CUDA_R_32F;

  // Descriptors on the stack allocate nothing and need no destruction.
  cublasLtMatmulDescOpaque_t operation;
  int32_t transposed = CUBLAS_OP_T;
  QRT_TRY_BLAS(cublasLtMatmulDescInit(
      &operation, isInteger ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F,
      sumType));
  QRT_TRY_BLAS(cublasLtMatmulDescSetAttribute(&operation,
                                              CUBLASLT_MATMUL_DESC_TRANSA,
                                              &transposed, sizeof(transposed)));
  cublasLtMatrixLayoutOpaque_t rhs, lhs, sums;
  auto batch = int32_t(product.batch);
  QRT_TRY(describeMatrices(context, operandType, batch, product.columns,
                           product.depth, rhs));
  QRT_TRY(describeMatrices(context, operandType, batch, product.rows,
                           product.depth, lhs));
  QRT_TRY(describeMatrices(context, sumType, batch, product.rows,
                           product.columns, sums));
  cublasLtMatmulPreferenceOpaque_t preference;
  QRT_TRY(describeMemory(context, preference));

  cublasLtMatmulHeuristicResult_t choice;
  int found = 0;
  QRT_TRY_BLAS(cublasLtMatmulAlgoGetHeuristic(context.blas, &operation, &rhs,
                                              &lhs, &sums, &sums, &preference,
                                              1, &choice, &found));
  if (found == 0)
    return checkBlas(context, CUBLAS_STATUS_NOT_SUPPORTED);

  // Zero has the same bits in both types.
  const int32_t integerOne = 1, zero = 0;
  const float floatOne = 1;
  const void *one =
      isInteger ? static_cast<const void *>(&integerOne) : &floatOne;
  return checkBlas(context,
                   cublasLtMatmul(context.blas, &operation, one, product.rhs,
                                  &rhs, product.lhs, &lhs, &zero, product.sums,
                                  &sums, product.sums, &sums, &choice.algo,
                                  product.scratch, kBlasScratchBytes,
                                  cudaStream_t(context.stream)));
}

qrt_status cuda::multiply(Context &context, const BlasProduct &product) {
  int64_t vectorBytes = product.depth * elementBytes(product.dtype);
  for (int64_t first = 0; first < product.batch; first += kMaxBlasBatch) {
    BlasProduct part = product;
    part.batch = std::min(product.batch - first, kMaxBlasBatch);
    part.lhs = static_cast<const char *>(product.lhs) +
               first * product.rows * vectorBytes;
    part.rhs = static_cast<const char *>(product.rhs) +
               first * product.columns * vectorBytes;
    part.sums = static_cast<int32_t *>(product.sums) +
                first * product.rows * product.columns;
    QRT_TRY(multiplyBatch(context, part));
  }
  return QRT_OK;
}

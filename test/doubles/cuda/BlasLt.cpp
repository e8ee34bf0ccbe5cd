//===- BlasLt.cpp - A double of cuBLASLt ----------------------------------===//
//
// Column-major products of i8 into i32, and of f16 or f32 into f32.
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include <cublasLt.h>

#include <cstring>

using namespace qrt;
using namespace qrt::emulator;

struct cublasLtContext {
  int device;
};

using Layout = cublasLtMatrixLayoutOpaque_t;
using Operation = cublasLtMatmulDescOpaque_t;

static constexpr uint32_t kDefaultAlignment = 256, kWorkspaceAlignment = 256;

#define TRY(call)                                                              \
  do {                                                                         \
    if (int failure = (call))                                                  \
      return cublasStatus_t(failure);                                          \
  } while (false)
#define REQUIRE(condition, code)                                               \
  TRY((condition) ? CUBLAS_STATUS_SUCCESS : (code))

const char *cublasLtGetStatusString(cublasStatus_t status) {
  switch (status) {
  case CUBLAS_STATUS_SUCCESS:
    return "success";
  case CUBLAS_STATUS_NOT_INITIALIZED:
    return "the library was not initialized";
  case CUBLAS_STATUS_ALLOC_FAILED:
    return "the resource allocation failed";
  case CUBLAS_STATUS_INVALID_VALUE:
    return "an unsupported value or parameter was passed to the function";
  case CUBLAS_STATUS_EXECUTION_FAILED:
    return "the function failed to launch on the GPU";
  case CUBLAS_STATUS_NOT_SUPPORTED:
    return "the requested functionality is not supported";
  }
  return "<unknown>";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
  TRY(machine().takeFailure(__func__));
  REQUIRE(!machine().enter("a library") && !machine().checkNoCapture(),
          CUBLAS_STATUS_NOT_INITIALIZED);
  *handle =
      machine().create(Kind::Blas, cublasLtContext{machine().currentDevice});
  return CUBLAS_STATUS_SUCCESS;
}

static void checkHandle(cublasLtHandle_t handle) {
  int device = machine().find<cublasLtContext>(Kind::Blas, handle).device;
  if (device != machine().currentDevice)
    die("a cuBLASLt handle of device %d is used on device %d", device,
        machine().currentDevice);
}

/// Waits for the device.
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  checkHandle(handle);
  machine().checkNoCapture();
  machine().synchronize(handle->device);
  machine().destroy(Kind::Blas, handle);
  return CUBLAS_STATUS_SUCCESS;
}

//===----------------------------------------------------------------------===//
// Descriptors
//===----------------------------------------------------------------------===//

template <typename T>
static cublasStatus_t assign(T &field, const void *value, size_t bytes) {
  REQUIRE(value && bytes == sizeof(T), CUBLAS_STATUS_INVALID_VALUE);
  std::memcpy(&field, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutInit(cublasLtMatrixLayout_t layout,
                                        cudaDataType type, uint64_t rows,
                                        uint64_t columns, int64_t leading) {
  *layout = {type, int64_t(rows), int64_t(columns), leading, 0, 1};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t
cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                 cublasLtMatrixLayoutAttribute_t attribute,
                                 const void *value, size_t bytes) {
  return attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT
             ? assign(layout->batch, value, bytes)
             : assign(layout->batchStride, value, bytes);
}

cublasStatus_t cublasLtMatmulDescInit(cublasLtMatmulDesc_t operation,
                                      cublasComputeType_t computeType,
                                      cudaDataType scaleType) {
  *operation = {computeType, scaleType, CUBLAS_OP_N, CUBLAS_OP_N};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t
cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                               cublasLtMatmulDescAttributes_t attribute,
                               const void *value, size_t bytes) {
  return assign(attribute == CUBLASLT_MATMUL_DESC_TRANSA
                    ? operation->transposeA
                    : operation->transposeB,
                value, bytes);
}

cublasStatus_t
cublasLtMatmulPreferenceInit(cublasLtMatmulPreference_t preference) {
  preference->workspaceBytes = 0;
  for (uint32_t &alignment : preference->alignments)
    alignment = kDefaultAlignment;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(
    cublasLtMatmulPreference_t preference,
    cublasLtMatmulPreferenceAttributes_t attribute, const void *value,
    size_t bytes) {
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
    return assign(preference->workspaceBytes, value, bytes);
  int operand = attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  return assign(preference->alignments[operand], value, bytes);
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

namespace {
/// Some bytes of device memory.
struct Span {
  bool overlaps(const Span &other) const {
    return data < other.data + other.bytes && other.data < data + bytes;
  }
  const char *data;
  size_t bytes;
};

struct Matrix : Layout {
  size_t elementBytes() const {
    return type == CUDA_R_8I ? 1 : type == CUDA_R_16F ? 2 : 4;
  }
  Span span() const {
    int64_t count = (batch - 1) * batchStride + (columns - 1) * leading + rows;
    return {static_cast<const char *>(data), count * elementBytes()};
  }
  int64_t indexOf(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * batchStride + column * leading + row;
  }
  template <typename T>
  T at(int64_t index) const {
    if (type == CUDA_R_8I)
      return static_cast<const int8_t *>(data)[index];
    if (type == CUDA_R_16F)
      return T(cuda::widenHalf(static_cast<const uint16_t *>(data)[index]));
    return static_cast<const T *>(data)[index];
  }
  const void *data;
};

struct Product {
  /// `Sum` is float, or uint32_t for integers.
  template <typename Sum>
  void compute() const;

  Operation operation;
  Matrix a, b, c, d;
  /// The bits of two values of the scale type.
  uint32_t alpha, beta;
};
} // namespace

template <typename Sum>
void Product::compute() const {
  auto scale = __builtin_bit_cast(Sum, alpha),
       addendScale = __builtin_bit_cast(Sum, beta);
  int64_t depth = operation.transposeA ? a.rows : a.columns;
  std::vector<Sum> left(depth * d.rows), sums;
  for (int64_t matrix = 0; matrix < d.batch; ++matrix) {
    for (int64_t k = 0; k < depth; ++k)
      for (int64_t row = 0; row < d.rows; ++row)
        left[k * d.rows + row] =
            a.at<Sum>(operation.transposeA ? a.indexOf(matrix, k, row)
                                           : a.indexOf(matrix, row, k));
    for (int64_t column = 0, rows = d.rows; column < d.columns; ++column) {
      sums.assign(rows, 0);
      for (int64_t k = 0; k < depth; ++k) {
        Sum right =
            b.at<Sum>(operation.transposeB ? b.indexOf(matrix, column, k)
                                           : b.indexOf(matrix, k, column));
        for (int64_t row = 0; row < rows; ++row)
          sums[row] += left[k * rows + row] * right;
      }
      Sum *output = static_cast<Sum *>(const_cast<void *>(d.data)) +
                    d.indexOf(matrix, 0, column);
      for (int64_t row = 0; row < rows; ++row) {
        Sum value = scale * sums[row];
        if (addendScale != 0)
          value += addendScale * c.at<Sum>(c.indexOf(matrix, row, column));
        output[row] = value;
      }
    }
  }
}

static cublasStatus_t checkProduct(const Operation &operation, const Layout &a,
                                   const Layout &b, const Layout &c,
                                   const Layout &d) {
  for (const Layout *layout : {&a, &b, &c, &d})
    REQUIRE(layout->rows > 0 && layout->columns > 0 &&
                layout->leading >= layout->rows && layout->batch > 0 &&
                layout->batch == d.batch && layout->batchStride >= 0,
            CUBLAS_STATUS_INVALID_VALUE);
  int64_t depth = operation.transposeA ? a.rows : a.columns;
  REQUIRE((operation.transposeA ? a.columns : a.rows) == d.rows &&
              (operation.transposeB ? b.rows : b.columns) == d.columns &&
              (operation.transposeB ? b.columns : b.rows) == depth &&
              c.rows == d.rows && c.columns == d.columns,
          CUBLAS_STATUS_INVALID_VALUE);

  bool isInteger = operation.computeType == CUBLAS_COMPUTE_32I;
  cudaDataType sumType = isInteger ? CUDA_R_32I : CUDA_R_32F;
  REQUIRE(operation.scaleType == sumType && c.type == sumType &&
              d.type == sumType && a.type == b.type &&
              (isInteger ? a.type == CUDA_R_8I
                         : a.type == CUDA_R_16F || a.type == CUDA_R_32F),
          CUBLAS_STATUS_NOT_SUPPORTED);
  // The conditions for int8 tensor cores on the regular order.
  if (isInteger)
    REQUIRE(
        operation.transposeA && !operation.transposeB &&
            (a.leading | b.leading | c.leading | d.leading | d.rows | depth) %
                    4 ==
                0,
        CUBLAS_STATUS_NOT_SUPPORTED);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
    cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
    cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
    cublasLtMatmulPreference_t preference, int wanted,
    cublasLtMatmulHeuristicResult_t *results, int *found) {
  checkHandle(handle);
  TRY(machine().takeFailure(__func__));
  REQUIRE(wanted > 0, CUBLAS_STATUS_INVALID_VALUE);
  TRY(checkProduct(*operation, *a, *b, *c, *d));
  results[0] = {
      {*preference}, preference->workspaceBytes, CUBLAS_STATUS_SUCCESS};
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

/// Dies if the product would leave the device's memory or race with itself.
static void checkMemory(const Product &product, Span workspace, int device) {
  const Matrix &d = product.d;
  for (const Matrix *matrix : {&product.a, &product.b, &product.c, &d}) {
    Span span = matrix->span();
    if (!machine().isOnDevice(span.data, span.bytes, device))
      die("a matrix of cublasLtMatmul is outside the device's memory");
    bool isInPlace = matrix == &product.c && matrix->data == d.data;
    if (span.overlaps(workspace) ||
        (matrix != &d && !isInPlace && span.overlaps(d.span())))
      die("cublasLtMatmul would write over one of its matrices");
  }
  if (workspace.bytes != 0 &&
      !machine().isOnDevice(workspace.data, workspace.bytes, device))
    die("the workspace of cublasLtMatmul is outside the device's memory");
}

cublasStatus_t
cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
               const void *alpha, const void *a, cublasLtMatrixLayout_t aLayout,
               const void *b, cublasLtMatrixLayout_t bLayout, const void *beta,
               const void *c, cublasLtMatrixLayout_t cLayout, void *d,
               cublasLtMatrixLayout_t dLayout, const cublasLtMatmulAlgo_t *algo,
               void *workspace, size_t workspaceBytes, cudaStream_t queue) {
  checkHandle(handle);
  TRY(machine().takeFailure(__func__));
  TRY(checkProduct(*operation, *aLayout, *bLayout, *cLayout, *dLayout));
  REQUIRE(uintptr_t(workspace) % kWorkspaceAlignment == 0 &&
              (!algo || workspaceBytes >= algo->needs.workspaceBytes),
          CUBLAS_STATUS_INVALID_VALUE);
  const void *operands[] = {a, b, c, d};
  for (int index = 0; index < 4; ++index) {
    uint32_t alignment =
        algo ? algo->needs.alignments[index] : kDefaultAlignment;
    REQUIRE(uintptr_t(operands[index]) % std::max(alignment, 4u) == 0,
            CUBLAS_STATUS_NOT_SUPPORTED);
  }

  Product product = {
      *operation, {*aLayout, a}, {*bLayout, b}, {*cLayout, c}, {*dLayout, d}, 0,
      0};
  if (machine().ownerOf(alpha) >= 0 || machine().ownerOf(beta) >= 0)
    die("the scales of cublasLtMatmul are not on the host");
  std::memcpy(&product.alpha, alpha, sizeof(product.alpha));
  std::memcpy(&product.beta, beta, sizeof(product.beta));
  Span scratch = {static_cast<const char *>(workspace), workspaceBytes};
  Stream &stream = machine().stream(queue);
  int device = handle->device;
  checkMemory(product, scratch, device);

  Work work = Work::kernel([=] {
    // A graph may have outlived its memory.
    checkMemory(product, scratch, device);
    if (workspaceBytes != 0)
      std::memset(workspace, kUnwrittenByte, workspaceBytes);
    if (product.operation.computeType == CUBLAS_COMPUTE_32I)
      product.compute<uint32_t>();
    else
      product.compute<float>();
  });
  REQUIRE(stream.device == device && !machine().device().stickyError &&
              !machine().enqueue(stream, std::move(work)),
          CUBLAS_STATUS_EXECUTION_FAILED);
  return CUBLAS_STATUS_SUCCESS;
}

//===- Matmul.cpp - Products of two activations ---------------------------===//
//
// Each thread packs the part of the right matrix that it needs, then proceeds
// as for a linear layer. Few rows of floats skip the packing.
//
//===----------------------------------------------------------------------===//

#include "CPU/DirectMatmul.h"
#include "CPU/Encoding.h"
#include "CPU/RightOperand.h"

#include <cinttypes>
#include <numeric>

using namespace qrt;
using namespace qrt::cpu;

/// Products are below 2^32, so this many of them fit int64.
static constexpr int64_t kMaxIntegerDepth = INT32_MAX;

/// Checks `rhs` against the checked `lhs`, and finds the product's N.
static qrt_status checkRhs(const Checker &check, const qrt_matmul_desc &desc,
                           const qrt_tensor &lhs, const qrt_tensor *rhs,
                           const qrt_tensor *output, int64_t &columns) {
  if (desc.rhs_layout & ~(QRT_RHS_TRANSPOSED | QRT_RHS_PREFIX))
    return check.reject("expected a set of QRT_RHS flags, but got %d",
                        desc.rhs_layout);
  bool isTransposed = desc.rhs_layout & QRT_RHS_TRANSPOSED;
  bool isPrefix = desc.rhs_layout & QRT_RHS_PREFIX;
  int64_t depth = lhs.shape[2];
  QRT_TRY(check.tensor(
      "rhs", rhs,
      tensorType(desc.rhs.dtype,
                 {lhs.shape[0], isTransposed || isPrefix ? kAnyExtent : depth,
                  isTransposed ? depth : kAnyExtent})));
  columns = rhs->shape[isTransposed ? 1 : 2];
  if (isTransposed && isPrefix) {
    QRT_TRY(check.tensor("output", output,
                         tensorType(desc.epilogue.output.dtype,
                                    {lhs.shape[0], lhs.shape[1], kAnyExtent})));
    columns = output->shape[2];
  }
  int64_t needed = isTransposed ? columns : depth;
  if (rhs->shape[1] < needed)
    return check.reject("expected axis 1 of rhs to be at least %" PRId64
                        ", but got %s",
                        needed, TypeText(*rhs).text);
  return QRT_OK;
}

static qrt_status checkMatmul(const Checker &check, const qrt_matmul_desc &desc,
                              const qrt_tensor *lhs, const qrt_tensor *rhs,
                              const qrt_tensor *residual,
                              const qrt_tensor *output) {
  QRT_TRY(check.encoding("lhs", desc.lhs));
  QRT_TRY(check.encoding("rhs", desc.rhs));
  QRT_TRY(check.epilogue(desc.epilogue));
  bool isInteger = desc.lhs.dtype != QRT_F32;
  if (isInteger != (desc.rhs.dtype != QRT_F32))
    return check.reject("expected the rhs encoding to be %s, but got %s",
                        isInteger ? "an integer one" : "f32",
                        typeName(desc.rhs.dtype));
  QRT_TRY(check.tensor(
      "lhs", lhs,
      tensorType(desc.lhs.dtype, {kAnyExtent, kAnyExtent, kAnyExtent})));
  int64_t columns = 0;
  QRT_TRY(checkRhs(check, desc, *lhs, rhs, output, columns));
  if (isInteger && lhs->shape[2] > kMaxIntegerDepth)
    return check.reject("expected an inner extent of at most %" PRId64
                        ", but got %" PRId64,
                        kMaxIntegerDepth, lhs->shape[2]);
  return check.results(
      desc.epilogue, residual, output,
      tensorType(QRT_NONE, {lhs->shape[0], lhs->shape[1], columns}));
}

/// Matrix number `index` of an optional batch.
static char *matrixAt(const qrt_tensor *batch, int64_t index) {
  if (!batch)
    return nullptr;
  return static_cast<char *>(batch->data) +
         index * batch->shape[1] * batch->shape[2] * elementBytes(batch->dtype);
}

qrt_status qrt_cpu_matmul(qrt_context *handle, const qrt_matmul_desc *given,
                          const qrt_tensor *lhs, const qrt_tensor *rhs,
                          const qrt_tensor *residual,
                          const qrt_tensor *output) {
  if (!handle)
    return QRT_INVALID_ARGUMENT;
  Context &context = unwrap(handle);
  Checker check(context, "matmul");
  qrt_matmul_desc desc;
  QRT_TRY(check.read(given, desc));
  QRT_TRY(checkMatmul(check, desc, lhs, rhs, residual, output));
  if (countElements(*output) == 0)
    return QRT_OK;

  Matmul matmul = {desc, lhs, rhs, residual, output};
  if (prefersDirectMatmul(context, matmul))
    return runDirectMatmul(context, matmul);

  Gemm common;
  common.packing = chooseMatrixPacking(context.kernels(), desc, matmul.depth(),
                                       matmul.columns());
  common.geometry.channels = matmul.depth();
  common.geometry.batch = matmul.rows();
  common.inputEncoding = makeDecoder(desc.lhs);
  common.epilogue = makeEpilogue(desc.epilogue, desc.rounding);

  // Matrices are cut only as far as it takes to load all threads evenly.
  constexpr int64_t kEvenEnough = 8;
  int64_t batch = lhs->shape[0];
  int threads = context.threadsFor(batch * estimateCycles(common));
  Grid grid = chooseGrid(
      common, batch >= kEvenEnough * threads
                  ? 1
                  : int(threads / std::gcd<int64_t>(batch, threads)));
  Range shares = {0, batch * grid.size()};
  int parts = int(std::min<int64_t>(threads, shares.size()));

  int64_t rightBytes = RightOperand::bytes(desc, common);
  int64_t bytes = rightBytes + scratchBytes(common);
  // A later call with fewer rows must not allocate.
  QRT_TRY(context.workspace.reserve(
      context,
      std::max(saturatingProduct({bytes, parts}),
               common.packing.isInteger ? 0
                                        : directMatmulBytes(context, matmul))));
  context.runParts(parts, [&](int part) {
    char *memory = context.workspace.data() + part * bytes;
    RightOperand right(desc, common, memory);
    Gemm gemm = common;
    Range own = shares.part(part, parts);
    for (int64_t index = own.begin; index < own.end; ++index) {
      int64_t matrix = index / grid.size();
      Share share = grid.share(gemm, int(index % grid.size()));
      gemm.input = matrixAt(lhs, matrix);
      gemm.residual = matrixAt(residual, matrix);
      gemm.output = matrixAt(output, matrix);
      right.prepare(gemm, share, matrixAt(rhs, matrix));
      computeShare(gemm, share, memory + rightBytes);
    }
  });
  return QRT_OK;
}

//===- Matmul.cpp - Products of two activations ---------------------------===//
//
// With staged values x' and w', and zero points moved by the same offsets:
//   sum((x' - zx) * (w' - zw))
//     = sum(x' * w') - zw * sum(x') - zx * sum(w') + K * zx * zw
//
//===----------------------------------------------------------------------===//

#include "CUDA/Product.h"
#include "Common/CallChecks.h"

using namespace qrt;
using namespace qrt::cuda;

/// The first `rows` by `depth` of each matrix of `tensor`, whose rows are
/// contiguous or else its columns.
static Operand makeOperand(const qrt_tensor &tensor, int64_t rows,
                           int64_t depth, bool hasContiguousRows) {
  Operand operand;
  operand.data = tensor.data;
  operand.dtype = tensor.dtype;
  operand.batch = tensor.shape[0];
  operand.rows = rows;
  operand.channels = depth;
  operand.batchStride = tensor.shape[1] * tensor.shape[2];
  operand.pixelStride = hasContiguousRows ? tensor.shape[2] : 1;
  operand.channelStride = hasContiguousRows ? 1 : tensor.shape[2];
  return operand;
}

static qrt_status runMatmul(Context &context, const qrt_matmul_desc &desc,
                            const Operand &lhs, const Operand &rhs,
                            const Results &results) {
  bool isInteger = lhs.dtype != QRT_F32;
  int64_t depth = lhs.channels, columns = rhs.rows;
  RightSide right = {columns, countPlanes(rhs.dtype), 0, false};
  if (isInteger) {
    QRT_TRY(checkIntegerDepth(context, depth));
    right.rowFactor = planeOffset(rhs.dtype) - desc.rhs.zero_point;
    right.fitsInt32 =
        depth * largestCentered(desc.lhs) * largestCentered(desc.rhs) <=
        INT32_MAX;
  }
  StagedOperand staged = {nullptr, padForBlas(columns), padForBlas(depth)};
  WorkspacePlan plan;
  int64_t stagedAt =
      plan.add({rhs.batch, staged.rows, staged.depth, elementBytes(rhs.dtype)});
  int64_t correctionsAt = plan.add({rhs.batch, staged.rows, sizeof(int64_t)});
  Product product(context, lhs, right, plan);
  char *workspace = nullptr;
  QRT_TRY(context.reserve(plan, workspace));
  if (context.onlyMeasures)
    return QRT_OK;

  staged.data = workspace + stagedAt;
  QRT_TRY(stageOperand(context, rhs, 0, staged));
  FinishJob job;
  job.results = results;
  job.outputRowStride = columns;
  job.outputBatchStride = lhs.rows * columns;
  if (!isInteger)
    return product.run(context, workspace, staged.data, job);

  job.multiplier = desc.lhs.scale * desc.rhs.scale;
  int64_t leftZero = desc.lhs.zero_point - planeOffset(lhs.dtype);
  if (leftZero != 0) {
    auto *corrections = reinterpret_cast<int64_t *>(workspace + correctionsAt);
    QRT_TRY(sumRows(context, rhs, staged, -leftZero,
                    -depth * leftZero * right.rowFactor, corrections));
    job.terms.corrections = corrections;
    job.termBatchStride = staged.rows;
  }
  return product.run(context, workspace, staged.data, job);
}

qrt_status qrt_cuda_matmul(qrt_context *handle, const qrt_matmul_desc *given,
                           const qrt_tensor *lhs, const qrt_tensor *rhs,
                           const qrt_tensor *residual,
                           const qrt_tensor *output) {
  return runCall<Context>(
      handle, "matmul",
      [&](Context &context, const Checker &check) -> qrt_status {
        qrt_matmul_desc desc;
        QRT_TRY(check.read(given, desc));
        QRT_TRY(checkMatmul(check, desc, lhs, rhs, residual, output));
        if (countElements(*output) == 0)
          return QRT_OK;
        int64_t depth = lhs->shape[2];
        return runMatmul(context, desc,
                         makeOperand(*lhs, lhs->shape[1], depth, true),
                         makeOperand(*rhs, output->shape[2], depth,
                                     desc.rhs_layout & QRT_RHS_TRANSPOSED),
                         {makeEpilogue(desc.epilogue, desc.rounding),
                          dataOf(residual), dataOf(output)});
      });
}

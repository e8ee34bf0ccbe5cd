//===- Matmul.cpp - Products of two activations ---------------------------===//
//
// With staged values x' and w', and zero points moved by the same offsets:
//   sum((x' - zx) * (w' - zw))
//     = sum(x' * w') - zw * sum(x') - zx * sum(w') + K * zx * zw
//
//===----------------------------------------------------------------------===//

#include "CUDA/Product.h"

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

qrt_status cuda::runMatmul(Context &context, const Matmul &matmul) {
  const qrt_matmul_desc &desc = matmul.desc;
  int64_t depth = matmul.depth(), columns = matmul.columns();
  Operand lhs = makeOperand(*matmul.lhs, matmul.rows(), depth, true);
  Operand rhs = makeOperand(*matmul.rhs, columns, depth, matmul.isTransposed());
  bool isInteger = lhs.dtype != QRT_F32;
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
  job.results = {makeEpilogue(desc.epilogue, desc.rounding),
                 dataOf(matmul.residual), dataOf(matmul.output)};
  job.outputRowStride = columns;
  job.outputBatchStride = lhs.rows * columns;
  if (!isInteger)
    return product.run(context, workspace, staged.data, job);

  job.multiplier = desc.lhs.scale * desc.rhs.scale;
  int64_t leftZero = desc.lhs.zero_point - planeOffset(lhs.dtype);
  if (leftZero != 0) {
    auto *corrections = arrayAt<int64_t>(workspace, correctionsAt);
    QRT_TRY(sumRows(context, rhs, staged, -leftZero,
                    -depth * leftZero * right.rowFactor, corrections));
    job.terms.corrections = corrections;
    job.termBatchStride = staged.rows;
  }
  return product.run(context, workspace, staged.data, job);
}

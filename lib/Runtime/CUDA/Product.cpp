//===- Product.cpp - Dense products with an epilogue ----------------------===//

#include "CUDA/Product.h"

#include <cinttypes>

using namespace qrt;
using namespace qrt::cuda;

/// The staged rows and sums of one block, unless kFewestRows need more.
static constexpr int64_t kBlockBytes = 96 << 20;
static constexpr int64_t kFewestRows = 128;

qrt_status cuda::checkIntegerDepth(Context &context, int64_t depth) {
  constexpr int64_t kLimit = INT32_MAX / (INT8_MIN * INT8_MIN);
  if (depth <= kLimit)
    return QRT_OK;
  return context.refuse(QRT_UNSUPPORTED,
                        "expected an integer sum of at most %" PRId64
                        " products, but got %" PRId64,
                        kLimit, depth);
}

Product::Product(const Operand &lhs, int64_t columns, int rightPlanes,
                 WorkspacePlan &plan)
    : lhs(lhs), columns(columns), depth(padForBlas(lhs.depth())),
      leftPlanes(countPlanes(lhs.dtype)), rightPlanes(rightPlanes) {
  int64_t stagedBytes = depth * elementBytes(lhs.dtype);
  int64_t sumBytes =
      padForBlas(columns) * leftPlanes * rightPlanes * sizeof(int32_t);
  int64_t fitting =
      kBlockBytes / saturatingProduct({lhs.batch, stagedBytes + sumBytes});
  blockRows = std::min(lhs.rows, std::max(fitting / kFewestRows, int64_t(1)) *
                                     kFewestRows);
  stagedAt = plan.add({lhs.batch, blockRows, stagedBytes});
  rowSumsAt = plan.add({lhs.batch, blockRows, sizeof(int64_t)});
  sumsAt = plan.add({lhs.batch, blockRows, sumBytes});
  scratchAt = plan.add({kBlasScratchBytes});
}

bool Product::isAlreadyStaged() const {
  auto isPointwise = [](const Axis &axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.padded == axis.input;
  };
  bool hasDenseBatch = lhs.batch == 1 || (blockRows == lhs.rows &&
                                          lhs.batchStride == lhs.rows * depth);
  return (lhs.dtype == QRT_I8 || lhs.dtype == QRT_F32) && isPointwise(lhs.y) &&
         isPointwise(lhs.x) && lhs.channels == depth &&
         lhs.pixelStride == depth && hasDenseBatch && isAligned(lhs.data, 16);
}

qrt_status Product::run(Context &context, char *workspace, const void *rhs,
                        int64_t rowFactor, bool fitsInt32,
                        FinishJob job) const {
  bool isReal = lhs.dtype == QRT_F32;
  job.kind = isReal                                       ? SumKind::Real
             : fitsInt32 && leftPlanes * rightPlanes == 1 ? SumKind::Narrow
                                                          : SumKind::Wide;
  job.batch = lhs.batch;
  job.columns = columns;
  job.sums = workspace + sumsAt;
  job.parts = leftPlanes;
  job.rightPlanes = rightPlanes;
  job.rightPlaneStride = padForBlas(columns);
  job.sumRowStride = rightPlanes * job.rightPlaneStride;
  auto *rowSums = reinterpret_cast<int64_t *>(workspace + rowSumsAt);
  job.rowCorrections = rowFactor ? rowSums : nullptr;

  for (int64_t row = 0; row < lhs.rows; row += blockRows) {
    FinishJob block = job;
    block.rows = std::min(blockRows, lhs.rows - row);
    block.partStride = block.rows * job.sumRowStride;
    block.sumBatchStride = leftPlanes * block.partStride;
    block.results = job.results.advanced(row * job.outputRowStride);
    if (job.rowScales)
      block.rowScales += row;

    StagedOperand staged = {workspace + stagedAt, block.rows, depth};
    if (isAlreadyStaged())
      staged.data = static_cast<char *>(const_cast<void *>(lhs.data)) +
                    row * depth * elementBytes(lhs.dtype);
    else
      QRT_TRY(stageOperand(context, lhs, row, staged));
    if (rowFactor)
      QRT_TRY(sumRows(context, lhs, staged, rowFactor, 0, rowSums));
    QRT_TRY(multiply(context, {isReal ? QRT_F32 : QRT_I8, lhs.batch,
                               leftPlanes * block.rows, job.sumRowStride, depth,
                               staged.data, rhs, workspace + sumsAt,
                               workspace + scratchAt}));
    QRT_TRY(finish(context, block));
  }
  return QRT_OK;
}

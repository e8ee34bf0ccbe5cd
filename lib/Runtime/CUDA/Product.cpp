//===- Product.cpp - Dense products with an epilogue ----------------------===//

#include "CUDA/Product.h"
#include "CUDA/Hopper/ByteProduct.h"

#include <cinttypes>

using namespace qrt;
using namespace qrt::cuda;

/// The staged rows and sums of one block, unless kFewestRows need more.
static constexpr int64_t kBlockBytes = 96 << 20;
static constexpr int64_t kFewestRows = 128;
/// Keeps the rows of one kernel well inside 32 bits.
static constexpr int64_t kMostRowsInPlace = 1 << 29;

qrt_status cuda::checkIntegerDepth(Context &context, int64_t depth) {
  constexpr int64_t kLimit = INT32_MAX / (INT8_MIN * INT8_MIN);
  if (depth <= kLimit)
    return QRT_OK;
  return context.refuse(QRT_UNSUPPORTED,
                        "expected an integer sum of at most %" PRId64
                        " products, but got %" PRId64,
                        kLimit, depth);
}

Product::Product(const Context &context, const Operand &lhs,
                 const RightSide &rhs, WorkspacePlan &plan)
    : lhs(lhs), rhs(rhs), depth(padForBlas(lhs.depth())), blockRows(lhs.rows),
      leftPlanes(countPlanes(lhs.dtype)) {
  int planes = leftPlanes * rhs.planes;
  kind = lhs.dtype == QRT_F32           ? SumKind::Real
         : rhs.fitsInt32 && planes == 1 ? SumKind::Narrow
                                        : SumKind::Wide;
  isFused = context.hasWarpgroups && kind == SumKind::Narrow;
  bool isInPlace =
      isFused && rhs.rowFactor == 0 && lhs.rows <= kMostRowsInPlace;
  gathers = isInPlace && !isAlreadyStaged() && canGather(lhs);
  isInPlace &= gathers || isAlreadyStaged();

  int64_t stagedBytes = depth * elementBytes(lhs.dtype);
  int64_t sumBytes =
      isFused ? 0 : padForBlas(rhs.columns) * planes * int64_t(sizeof(int32_t));
  int64_t fitting =
      kBlockBytes / saturatingProduct({lhs.batch, stagedBytes + sumBytes});
  int64_t stagedRows = std::min(
      lhs.rows, std::max(fitting / kFewestRows, int64_t(1)) * kFewestRows);
  blockRows = isInPlace ? lhs.rows : stagedRows;
  // The next call with these shapes may bring an unaligned tensor.
  stagedAt = plan.add({lhs.batch, stagedRows, stagedBytes});
  rowSumsAt =
      plan.add({rhs.rowFactor != 0, lhs.batch, blockRows, sizeof(int64_t)});
  sumsAt = plan.add({lhs.batch, blockRows, sumBytes});
  scratchAt = plan.add({!isFused, kBlasScratchBytes});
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

qrt_status Product::runBlock(Context &context, char *workspace, int64_t row,
                             const void *stagedRhs,
                             const FinishJob &block) const {
  StagedOperand left = {workspace + stagedAt, block.rows, depth};
  if (isAlreadyStaged())
    left.data = static_cast<char *>(const_cast<void *>(lhs.data)) +
                row * depth * elementBytes(lhs.dtype);
  else if (!gathers)
    QRT_TRY(stageOperand(context, lhs, row, left));
  if (rhs.rowFactor)
    QRT_TRY(sumRows(context, lhs, left, rhs.rowFactor, 0,
                    const_cast<int64_t *>(block.rowCorrections)));
  if (isFused)
    return multiplyBytes(
        context, gathers ? &lhs : nullptr, left,
        {const_cast<void *>(stagedRhs), padForBlas(rhs.columns), depth}, block);
  QRT_TRY(multiply(context, {kind == SumKind::Real ? QRT_F32 : QRT_I8,
                             lhs.batch, leftPlanes * block.rows,
                             block.sumRowStride, depth, left.data, stagedRhs,
                             workspace + sumsAt, workspace + scratchAt}));
  return finish(context, block);
}

qrt_status Product::run(Context &context, char *workspace,
                        const void *stagedRhs, FinishJob job) const {
  job.kind = kind;
  job.batch = lhs.batch;
  job.columns = rhs.columns;
  job.sums = workspace + sumsAt;
  job.parts = leftPlanes;
  job.rightPlanes = rhs.planes;
  job.rightPlaneStride = padForBlas(rhs.columns);
  job.sumRowStride = rhs.planes * job.rightPlaneStride;
  if (rhs.rowFactor)
    job.rowCorrections = arrayAt<int64_t>(workspace, rowSumsAt);

  for (int64_t row = 0; row < lhs.rows; row += blockRows) {
    FinishJob block = job;
    block.rows = std::min(blockRows, lhs.rows - row);
    block.partStride = block.rows * job.sumRowStride;
    block.sumBatchStride = leftPlanes * block.partStride;
    block.results = job.results.advanced(row * job.outputRowStride);
    if (job.rowScales)
      block.rowScales += row;
    QRT_TRY(runBlock(context, workspace, row, stagedRhs, block));
  }
  return QRT_OK;
}

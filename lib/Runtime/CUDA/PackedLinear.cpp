//===- PackedLinear.cpp - Calls on a packed matrix ------------------------===//
//
// Float rows take the warpgroups' kernel where the device has them. Elsewhere
// few take the fused kernel, and many share panels that are unpacked to f16 for
// cuBLASLt. Integer rows take the fused kernel if they fill the device with it,
// and are otherwise split along K.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Blas.h"
#include "CUDA/Hopper/PackedProduct.h"
#include "CUDA/Layer.h"

using namespace qrt;
using namespace qrt::cuda;

static constexpr int64_t kMostFusedRows = 128;
/// The workspace holds this much each of unpacked weights, of staged rows and
/// of sums, unless one panel or kMostFusedRows rows need more.
static constexpr int64_t kPieceBytes = 64 << 20;

/// The size of equal pieces of `count`, in multiples of `unit` that take at
/// most kPieceBytes.
static int64_t choosePiece(int64_t count, int64_t itemBytes, int64_t unit) {
  int64_t most = std::max<int64_t>(kPieceBytes / itemBytes / unit, 1) * unit;
  return std::min(count,
                  roundUp(divideCeil(count, divideCeil(count, most)), unit));
}

namespace {
enum class Method { Warpgroups, Split, Fused, Unpacked };

class PackedCall {
public:
  PackedCall(Context &context, const Layer &layer, const qrt_tensor &input,
             const FinishJob &whole)
      : context(context), matrix(layer.matrix), input(input), whole(whole),
        panels(divideCeil(matrix.channels, kPanelChannels)),
        rowBytes(std::max(matrix.stagedDepth, 1) * int64_t(sizeof(uint16_t))),
        method(chooseMethod()) {}

  qrt_status run() {
    if (whole.rows == 0 || panels == 0)
      return QRT_OK;
    QRT_TRY(reserve());
    if (context.onlyMeasures)
      return QRT_OK;
    for (int64_t row = 0; row < whole.rows; row += blockRows) {
      FinishJob job = whole;
      job.rows = std::min(blockRows, whole.rows - row);
      job.sums = workspace + sumsAt;
      job.results = whole.results.advanced(row * whole.columns);
      if (job.rowScales)
        job.rowScales += row;
      PackedRows staged = {};
      QRT_TRY(stage(row, job, staged));
      QRT_TRY(multiplyBlock(staged, job));
    }
    return QRT_OK;
  }

private:
  Method chooseMethod() const {
    if (matrix.stagedDepth == 0)
      return Method::Fused;
    if (input.dtype == QRT_I8)
      return isWorthSplitting(context, matrix, whole.rows) ? Method::Split
                                                           : Method::Fused;
    if (context.hasWarpgroups)
      return Method::Warpgroups;
    return whole.rows > kMostFusedRows ? Method::Unpacked : Method::Fused;
  }

  qrt_status reserve() {
    blockPanels = method == Method::Unpacked
                      ? choosePiece(panels, kPanelChannels * rowBytes, 1)
                      : panels;
    int64_t sumBytes =
        method == Method::Warpgroups || method == Method::Split
            ? 0
            : blockPanels * kPanelChannels * int64_t(sizeof(float));
    blockRows =
        choosePiece(whole.rows, std::max(rowBytes, sumBytes), kMostFusedRows);
    WorkspacePlan plan;
    switch (method) {
    case Method::Warpgroups:
      tiles.choose(context, matrix, blockRows, 0, plan);
      break;
    case Method::Split:
      break;
    case Method::Fused:
      fused.matrix = matrix;
      fused.rows.count = blockRows;
      fused.isInteger = input.dtype == QRT_I8;
      QRT_TRY(planFused(context, 1, fused));
      sumsAt = plan.add({fused.splits, blockRows, sumBytes});
      break;
    case Method::Unpacked:
      weightsAt = plan.add({blockPanels, kPanelChannels, rowBytes});
      scratchAt = plan.add({kBlasScratchBytes});
      sumsAt = plan.add({blockRows, sumBytes});
    }
    stagedAt = plan.add({blockRows, rowBytes});
    scalesAt = plan.add({blockRows, sizeof(float)});
    return context.reserve(plan, workspace);
  }

  /// Finds or makes the f16 rows of `job`, which start at `row`.
  qrt_status stage(int64_t row, FinishJob &job, PackedRows &staged) const {
    const char *first =
        dataOf(&input) + row * matrix.depth * elementBytes(input.dtype);
    staged = {first, job.rows, matrix.stagedDepth};
    if (input.dtype == QRT_F16 && !matrix.columns &&
        matrix.depth == matrix.stagedDepth && isAligned(first, 16))
      return QRT_OK;
    InputJob staging = {matrix,
                        first,
                        input.dtype,
                        job.rows,
                        workspace + stagedAt,
                        matrix.stagedDepth,
                        nullptr};
    if (needsRangeScales(input.dtype))
      job.rowScales = staging.rowScales = arrayAt(workspace, scalesAt);
    staged.data = staging.staged;
    return stageInput(context, staging);
  }

  qrt_status multiplyBlock(const PackedRows &staged,
                           const FinishJob &job) const {
    if (method == Method::Warpgroups)
      return tiles.run(context, staged, job, workspace);
    if (method == Method::Split)
      return multiplySplit(context, matrix, staged, job);
    return method == Method::Fused ? runFused(staged, job)
                                   : runUnpacked(staged, job);
  }

  qrt_status runFused(const PackedRows &staged, FinishJob job) const {
    FusedJob block = fused;
    block.rows = staged;
    block.sums = arrayAt(workspace, sumsAt);
    QRT_TRY(multiplyFused(context, block));
    describeSums(block, job);
    return finish(context, job);
  }

  qrt_status runUnpacked(const PackedRows &staged, const FinishJob &job) const {
    for (int64_t panel = 0; panel < panels; panel += blockPanels) {
      Range range = {panel, std::min(panel + blockPanels, panels)};
      int64_t first = panel * kPanelChannels;
      FinishJob piece = job;
      piece.sumRowStride = range.size() * kPanelChannels;
      piece.columns = std::min(piece.sumRowStride, job.columns - first);
      piece.terms.multipliers = matrix.channelScales + first;
      if (job.terms.bias)
        piece.terms.bias += first;
      piece.results = job.results.advanced(first);
      QRT_TRY(unpackPanels(context, matrix, range, workspace + weightsAt));
      QRT_TRY(multiply(context,
                       {QRT_F16, 1, job.rows, piece.sumRowStride,
                        matrix.stagedDepth, staged.data, workspace + weightsAt,
                        workspace + sumsAt, workspace + scratchAt}));
      QRT_TRY(finish(context, piece));
    }
    return QRT_OK;
  }

  Context &context;
  const PackedMatrix &matrix;
  const qrt_tensor &input;
  /// Lacks only the sums.
  const FinishJob &whole;
  const int64_t panels, rowBytes;
  const Method method;
  int64_t blockRows = 0, blockPanels = 0;
  PackedPlan tiles;
  FusedJob fused = {};
  char *workspace = nullptr;
  // Offsets in the workspace.
  int64_t stagedAt = 0, scalesAt = 0, sumsAt = 0, weightsAt = 0, scratchAt = 0;
};
} // namespace

qrt_status Layer::runPacked(Context &context, const LayerCall &call) const {
  FinishJob job;
  job.rows = call.geometry.batch;
  job.columns = job.outputRowStride = spec.outputChannels;
  job.terms.bias = dataOf<float>(call.bias);
  job.rowScales = dataOf<float>(call.rowScales);
  job.results = makeResults(call.spec, call.residual, call.output);
  return PackedCall(context, *this, *call.input, job).run();
}

qrt_status Layer::readRows(Context &context, const int64_t *indices,
                           const qrt_tensor &output) const {
  return cuda::readRows(context, matrix, indices, countElements(output, 1),
                        dataOf<float>(&output));
}

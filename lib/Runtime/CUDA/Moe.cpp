//===- Moe.cpp - The grouped matmul of a mixture of experts ---------------===//
//
// The host never sees the choices, so it launches enough blocks for any
// routing.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Hopper/PackedProduct.h"
#include "CUDA/Layer.h"
#include "CUDA/Product.h"
#include "Common/MoeChecks.h"

#include <cinttypes>
#include <cmath>

using namespace qrt;
using namespace qrt::cuda;

/// Keeps slots and tiles well inside 32 bits.
static constexpr int64_t kMaxCount = 1 << 28;
static constexpr int32_t kDenseTileRows = 16;

namespace {
class Mixture {
public:
  Mixture(Context &context, const MoeCall &call)
      : context(context), call(call), input(*call.input), rows(call.rows()),
        columns(expert(0).spec.outputChannels) {}

  qrt_status run() {
    survey();
    if (rows == 0)
      return QRT_OK;
    if (std::max(rows, call.count) > kMaxCount)
      return context.refuse(
          QRT_UNSUPPORTED,
          "expected at most 2^28 rows and experts, but got %" PRId64,
          std::max(rows, call.count));
    QRT_TRY(reserve());
    if (context.onlyMeasures)
      return QRT_OK;
    routing.choices = dataOf<int64_t>(call.choices);
    QRT_TRY(sortRows());
    if (hasDense)
      QRT_TRY(runDense());

    // Even without packed experts, this writes the rows of zeros.
    FinishJob job;
    job.rows = rows;
    job.columns = job.outputRowStride = columns;
    job.sumRows = routing.packedSlots;
    job.results = makeResults(call.packed, nullptr, call.output);
    if (hasPacked)
      QRT_TRY(runPacked(job));
    return finish(context, job);
  }

private:
  const Layer &expert(int64_t index) const { return call.expert<Layer>(index); }
  bool usesWarpgroups() const {
    return context.hasWarpgroups && !fused.isInteger && columns > 0 &&
           fused.matrix.stepCount > 0;
  }

  /// Makes the fused job's matrix a bound on all packed experts.
  void survey() {
    PackedMatrix &bound = fused.matrix;
    for (int64_t index = 0; index < call.count; ++index) {
      const Layer &layer = expert(index);
      if (layer.spec.kind != LayerSpec::Kind::Packed) {
        hasDense = true;
        continue;
      }
      const PackedMatrix &matrix = layer.matrix;
      if (!hasPacked)
        bound = matrix;
      hasPacked = true;
      bound.stagedDepth = std::max(bound.stagedDepth, matrix.stagedDepth);
      bound.stepCount = std::max(bound.stepCount, matrix.stepCount);
      bound.largestStepBytes =
          std::max(bound.largestStepBytes, matrix.largestStepBytes);
      bound.largestRoundedBytes =
          std::max(bound.largestRoundedBytes, matrix.largestRoundedBytes);
    }
  }

  qrt_status reserve() {
    routing.rows = int32_t(rows);
    routing.experts = int32_t(call.count);
    routing.tileRows = kDenseTileRows;
    WorkspacePlan plan;
    fused.rows = {nullptr, rows, fused.matrix.stagedDepth};
    fused.isInteger = input.dtype == QRT_I8;
    if (usesWarpgroups()) {
      tiles.choose(context, fused.matrix, rows, call.count, plan);
      fused.splits = 1;
      routing.tileRows = tiles.tileRows();
    } else if (hasPacked) {
      QRT_TRY(planFused(context, call.count, fused));
      routing.tileRows = fused.blockRows;
    }
    routing.tileCount = int32_t(countTiles(rows, call.count, routing.tileRows));
    denseInput = {nullptr, rows, padForBlas(input.shape[input.rank - 1])};

    int64_t loadsAt = plan.add({call.count, sizeof(ExpertLoad)});
    int64_t tilesAt = plan.add({routing.tileCount, sizeof(ExpertTile)});
    int64_t slotsAt = plan.add({rows, sizeof(int32_t)});
    int64_t sourcesAt = plan.add({rows, sizeof(int32_t)});
    int64_t scalesAt = plan.add({rows, sizeof(float)});
    int64_t denseAt =
        plan.add({hasDense, rows, denseInput.depth, elementBytes(input.dtype)});
    int64_t packedAt = plan.add({rows, fused.rows.stride, sizeof(uint16_t)});
    int64_t sumsAt = plan.add(
        {fused.splits, rows, roundUp(columns, kPanelChannels), sizeof(float)});
    QRT_TRY(context.reserve(plan, workspace));
    if (context.onlyMeasures)
      return QRT_OK;
    routing.loads = arrayAt<ExpertLoad>(workspace, loadsAt);
    fused.rows.tiles = routing.tiles = arrayAt<ExpertTile>(workspace, tilesAt);
    routing.packedSlots = arrayAt<int32_t>(workspace, slotsAt);
    routing.sourceRows = arrayAt<int32_t>(workspace, sourcesAt);
    rangeScales = arrayAt(workspace, scalesAt);
    denseInput.data = workspace + denseAt;
    fused.rows.data = packedInput = workspace + packedAt;
    fused.sums = arrayAt(workspace, sumsAt);
    return QRT_OK;
  }

  qrt_status sortRows() const {
    for (int64_t first = 0; first < call.count; first += kListedExperts) {
      const Expert *records[kListedExperts];
      int count = int(std::min<int64_t>(call.count - first, kListedExperts));
      for (int index = 0; index < count; ++index)
        records[index] = expert(first + index).record.data<Expert>();
      QRT_TRY(listExperts(context, records, count, routing.loads + first));
    }
    return route(context, routing);
  }

  qrt_status runDense() const {
    Operand operand;
    operand.data = input.data;
    operand.dtype = input.dtype;
    operand.rows = rows;
    operand.channels = operand.pixelStride = input.shape[input.rank - 1];
    QRT_TRY(stageOperand(context, operand, 0, denseInput));
    int planes = input.dtype == QRT_F32 ? 0 : countPlanes(input.dtype);
    return multiplyDenseExperts(
        context, {routing, denseInput, planes, dataOf<float>(call.rowScales),
                  columns, padForBlas(columns), dataOf<float>(call.output)});
  }

  /// Gives `job` its sums.
  qrt_status runPacked(FinishJob &job) const {
    InputJob staging = {
        fused.matrix,  input.data,         input.dtype, rows,
        packedInput,   fused.rows.stride,  nullptr,     routing.choices,
        routing.loads, routing.packedSlots};
    job.rowScales = dataOf<float>(call.rowScales);
    if (needsRangeScales(input.dtype))
      job.rowScales = staging.rowScales = rangeScales;
    QRT_TRY(stageInput(context, staging));
    describeSums(fused, job);
    if (!usesWarpgroups())
      return multiplyFused(context, fused);
    // The kernel's own epilogue only applies the channel scales.
    Finishing sums;
    sums.rows = rows;
    sums.columns = columns;
    sums.outputRowStride = job.sumRowStride;
    sums.results = {
        makeEpilogue({{}, -INFINITY, INFINITY, {QRT_F32, 0, 0, 0, 0}}, 0),
        nullptr, reinterpret_cast<char *>(fused.sums)};
    return tiles.run(context, fused.rows, sums, workspace);
  }

  Context &context;
  const MoeCall &call;
  const qrt_tensor &input;
  const int64_t rows, columns;
  bool hasDense = false, hasPacked = false;
  Routing routing = {};
  FusedJob fused = {};
  PackedPlan tiles;
  char *workspace = nullptr;
  StagedOperand denseInput = {};
  void *packedInput = nullptr;
  float *rangeScales = nullptr;
};
} // namespace

qrt_status qrt_cuda_moe(qrt_context *handle, const qrt_layer *const *experts,
                        int64_t count, const qrt_linear_desc *desc,
                        const qrt_tensor *input, const qrt_tensor *rowScales,
                        const qrt_tensor *choices, const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check) {
    MoeCall call = {experts, count, input, rowScales, choices, output};
    QRT_TRY(checkMoe(check.withHalves(), desc, call));
    return Mixture(context, call).run();
  };
  return runCall<Context>(handle, "moe", body);
}

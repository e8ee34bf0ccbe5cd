//===- PackedPlan.cpp - The tiles of a packed product ---------------------===//

#include "CUDA/Hopper/PackedProduct.h"

#include <iterator>

using namespace qrt;
using namespace qrt::cuda;

static constexpr int kSplits[] = {1, 2, 3, 4, 6, 8, 16, kStreamed};
static_assert(std::size(kPackedTileRows) * 2 * std::size(kSplits) <=
              Candidates::kCapacity);

bool PackedPlan::sizeRing(const Context &context) {
  constexpr int kFewestSlots = 2, kSystemBytesPerBlock = 1024;
  int panels = tiling.columns / kPanelChannels;
  int limit = blocksEach() == 2
                  ? (context.sharedLimit - kSystemBytesPerBlock) / 2
                  : context.sharedLimit;
  int exchanged = panels == 1 ? tiling.rows * kPanelChannels * 4 : 0;
  int fixedBytes = kTileAlignment + exchanged + kBarrierBytes;
  int slotBytes =
      tiling.rows * kStepColumns * 2 + panels * matrix.largestRoundedBytes;
  slots = std::min((limit - fixedBytes) / slotBytes, kMostSlots);
  // Consumers that take turns each keep to their own slots.
  int rings = panels == 1 ? 2 : 1;
  slots -= slots % rings;
  sharedBytes = fixedBytes + slots * slotBytes;
  return slots >= rings * kFewestSlots;
}

bool PackedPlan::layOut(const Context &context) {
  int64_t processors = context.multiprocessors * int64_t(blocksEach());
  int64_t rowTiles = countTiles(rows, experts ? experts : 1, tiling.rows);
  int64_t columnTiles = divideCeil(matrix.channels, tiling.columns);
  tiles = saturatingProduct({rowTiles, columnTiles});
  int64_t steps = matrix.stepCount, shared = 0, share = steps;
  if (tiling.splits == 1) {
    // Some tiles of experts are empty, so the device has to deal them out.
    blocks = experts ? tiles : std::min(tiles, processors);
  } else if (tiling.splits == kStreamed) {
    // An expert's place varies with timing, and so its cuts would.
    if (experts || tiles % processors == 0)
      return false;
    shared = std::min(tiles, tiles % processors + processors);
    share = divideCeil(shared * steps, processors);
    blocks = shared < tiles ? processors : divideCeil(shared * steps, share);
  } else {
    share = divideCeil(steps, tiling.splits);
    if (tiles * tiling.splits > 2 * int64_t(context.multiprocessors) ||
        divideCeil(steps, share) != tiling.splits)
      return false;
    shared = tiles;
    steps = share * tiling.splits;
    blocks = tiles * tiling.splits;
  }
  schedule = {int32_t(rowTiles), int32_t(columnTiles), int32_t(tiles - shared),
              int32_t(shared),   int32_t(steps),       int32_t(share)};
  int64_t sharedPanels = shared * tiling.columns / kPanelChannels;
  return sharedPanels <= int64_t(kArrivalsEach) * context.multiprocessors &&
         sizeRing(context);
}

/// The constants are rough, from `qrt-cuda-bench --tilings` on an H200.
int64_t PackedPlan::estimateCycles(const Context &context) const {
  constexpr int kStepCycles = 500, kStepPerRow = 6, kLoneStepCycles = 150;
  constexpr int kTileCycles = 1000, kEpiloguePerRow = 15;
  constexpr int kMeetingCycles = 2500, kPartialPerRow = 8;
  int64_t used = tiles;
  if (experts) {
    // An expert may get a quarter more than its share.
    int64_t chosen = std::min(rows, experts);
    used = chosen * divideCeil(rows * 5 / 4, chosen * tiling.rows) *
           schedule.columnTiles;
  }
  // What the busiest multiprocessor gets.
  int64_t sharing = 0, whole = divideCeil(used, context.multiprocessors);
  if (schedule.sharedTiles) {
    sharing = divideCeil(blocks * used / tiles, context.multiprocessors);
    whole = schedule.wholeTiles / context.multiprocessors;
  }
  int panels = tiling.columns / kPanelChannels;
  int64_t step = kStepCycles + tiling.rows * kStepPerRow;
  // A half block is placed beside another even while multiprocessors are idle.
  if (blocksEach() == 2 && whole + sharing == 1)
    step *= 2;
  else if (blocksEach() == 1)
    step += kLoneStepCycles;
  int64_t ending = kTileCycles + panels * tiling.rows * kEpiloguePerRow;
  int64_t cycles =
      saturatingProduct(
          {whole * schedule.steps + sharing * schedule.share, panels, step}) +
      (whole + sharing) * ending / blocksEach();
  if (schedule.sharedTiles == 0)
    return cycles;
  int64_t parts = divideCeil(schedule.steps, schedule.share);
  int64_t meeting =
      kMeetingCycles + parts * panels * tiling.rows * kPartialPerRow;
  if (tiling.splits != kStreamed)
    return cycles + meeting;
  return cycles + 2 * meeting + schedule.share / schedule.steps * ending;
}

void PackedPlan::choose(const Context &context, const PackedMatrix &matrix,
                        int64_t rows, int64_t experts,
                        WorkspacePlan &workspace) {
  this->matrix = matrix;
  this->rows = rows;
  this->experts = experts;
  Candidates candidates;
  for (int tileRows : kPackedTileRows) {
    // Several tiles of so few rows would only decode the weights again.
    if (!experts && tileRows < std::min<int64_t>(rows, kMostHalfBlockRows))
      continue;
    for (int panels : {1, 2})
      for (int splits : kSplits) {
        tiling = {tileRows, panels * kPanelChannels, splits};
        if ((panels == 1 && tileRows > kMostNarrowRows) || !layOut(context))
          continue;
        tiling.cycles = estimateCycles(context);
        candidates.add(tiling);
      }
    if (tileRows >= rows)
      break;
  }
  tiling = candidates.choose(context);
  layOut(context);
  partialSumsAt = workspace.add({schedule.sharedTiles ? 2 * blocks : 0,
                                 tiling.rows, tiling.columns, sizeof(float)});
}

qrt_status PackedPlan::run(Context &context, const PackedRows &input,
                           const Finishing &finishing, char *workspace) const {
  if (std::max(tiles, rows) > INT32_MAX / 2)
    return context.refuseGrid();
  PackedJob job = {{},
                   matrix,
                   input.tiles,
                   markedIfUsual(finishing),
                   schedule,
                   tiling.columns / kPanelChannels,
                   slots,
                   reinterpret_cast<float *>(workspace + partialSumsAt),
                   context.arrivals.data<int32_t>()};
  QRT_TRY(mapTiles(context, {input.data, 1, input.count, input.stride * 2},
                   tiling.rows, job.input));
  return launchPackedProduct(context, job, tiling.rows, blocks, sharedBytes);
}

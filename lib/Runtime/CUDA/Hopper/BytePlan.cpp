//===- BytePlan.cpp - The tiles of an int8 product ------------------------===//

#include "CUDA/Hopper/ByteProduct.h"

using namespace qrt;
using namespace qrt::cuda;

bool cuda::canGather(const Operand &operand) {
  const Axis &y = operand.y, &x = operand.x;
  int64_t images = operand.rows / (y.output * x.output);
  return operand.dtype == QRT_I8 && operand.depth() > 0 &&
         operand.hasWholePieces(16) && y.kernel * x.kernel <= kMostWindowTaps &&
         saturatingProduct({images, y.padded, x.padded, operand.pixelStride}) +
                 saturatingProduct({operand.batch, operand.batchStride}) <=
             INT32_MAX;
}

static Windows describeWindows(const Operand &operand) {
  auto narrow = [](const Axis &axis, int64_t pixelBytes) {
    return WindowAxis{int32_t(axis.input),
                      int32_t(axis.kernel),
                      int32_t(axis.stride),
                      int32_t(axis.dilation),
                      int32_t(axis.padBefore),
                      uint32_t(axis.output),
                      uint32_t(axis.dilation * uint64_t(pixelBytes))};
  };
  auto divisorOf = [](int64_t value) {
    return SmallDivisor{uint32_t(value),
                        uint32_t(divideCeil(int64_t(1) << 31, value))};
  };
  return {static_cast<const char *>(operand.data),
          int32_t(operand.rows),
          int32_t(operand.pixelStride),
          int32_t(operand.batchStride),
          narrow(operand.y, operand.x.input * operand.pixelStride),
          narrow(operand.x, operand.pixelStride),
          divisorOf(operand.channels / 16),
          divisorOf(operand.x.kernel),
          uint8_t(operand.zeroPoint) * 0x01010101u};
}

namespace {
/// The tiles of a result. A cluster's count as one.
struct TileCounts {
  TileCounts(const Tiling &tiling, const Finishing &result)
      : rows(divideCeil(result.rows, int64_t(tiling.rows) * tiling.cluster)),
        columns(divideCeil(result.columns, tiling.columns)),
        all(saturatingProduct({result.batch, rows, columns})) {}
  int64_t rows, columns, all;
};
} // namespace

/// The constants are rough, from `qrt-cuda-bench --tilings` on an H200.
static int64_t estimateCycles(const Context &context, const Tiling &tiling,
                              const ByteJob &job) {
  constexpr int kCyclesPerColumn = 4, kCopiedPerCycle = 1024;
  constexpr int kLeastStepCycles = 380, kGatherCycles = 900;
  constexpr int kEpiloguePerColumn = 24, kTileCycles = 1000;
  constexpr int kClusterCycles = 500;
  // Sharing columns saves a little time, and with it power.
  int64_t copied =
      (job.lhsRows + tiling.columns / tiling.cluster) * int64_t(kTileRowBytes);
  int64_t step = std::max(tiling.columns * kCyclesPerColumn,
                          job.windows.data ? kGatherCycles : kLeastStepCycles) +
                 copied / kCopiedPerCycle;
  int64_t tile =
      job.steps * step + tiling.columns * kEpiloguePerColumn + kTileCycles;
  int64_t waves = divideCeil(TileCounts(tiling, job.finishing).all,
                             context.multiprocessors / tiling.cluster);
  return saturatingProduct({waves, tile}) +
         (tiling.cluster > 1 ? kClusterCycles : 0);
}

static Tiling chooseTiling(const Context &context, const ByteJob &job) {
  Candidates candidates;
  for (int columns : {64, 128, 256})
    for (int cluster : {1, 2}) {
      Tiling tiling = {kByteTileRows, columns, 1, cluster};
      if (cluster > context.multiprocessors)
        continue;
      tiling.cycles = estimateCycles(context, tiling, job);
      candidates.add(tiling);
    }
  return candidates.choose(context);
}

qrt_status cuda::multiplyBytes(Context &context, const Operand *windows,
                               const StagedOperand &lhs,
                               const StagedOperand &rhs,
                               const Finishing &finishing) {
  ByteJob job = {};
  job.finishing = markedIfUsual(finishing);
  job.steps = int32_t(divideCeil(rhs.depth, kTileRowBytes));
  job.lhsRows = int32_t(std::min<int64_t>(finishing.rows, kByteTileRows));
  if (windows)
    job.windows = describeWindows(*windows);
  Tiling tiling = chooseTiling(context, job);
  TileCounts tiles(tiling, finishing);
  if (std::max({tiles.all, finishing.rows, finishing.columns}) > INT32_MAX / 2)
    return context.refuseGrid();
  job.rowTiles = int32_t(tiles.rows);
  job.columnTiles = int32_t(tiles.columns);
  job.tiles = int32_t(tiles.all);
  job.cluster = tiling.cluster;

  constexpr int kFixedBytes = kTileAlignment + kSliceBytes + kBarrierBytes;
  int slotBytes = (tiling.rows + tiling.columns) * kTileRowBytes;
  job.slots =
      std::min((context.sharedLimit - kFixedBytes) / slotBytes, kMostSlots);

  if (!windows)
    QRT_TRY(mapTiles(context, {lhs.data, finishing.batch, lhs.rows, lhs.depth},
                     job.lhsRows, job.lhs));
  QRT_TRY(mapTiles(context, {rhs.data, finishing.batch, rhs.rows, rhs.depth},
                   tiling.columns / tiling.cluster, job.rhs));
  int64_t clusters =
      std::min<int64_t>(tiles.all, context.multiprocessors / tiling.cluster);
  return launchByteProduct(context, job, tiling.columns,
                           clusters * tiling.cluster,
                           kFixedBytes + job.slots * slotBytes);
}

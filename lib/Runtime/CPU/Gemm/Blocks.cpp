//===- Blocks.cpp - One thread's share of a product -----------------------===//
//
// The loops, outermost first: a block of rows whose input stays in the L2
// cache, a panel of columns, a chunk of that panel's steps, and a tile of rows.
// All tiles of a block reuse a chunk, and meanwhile prefetch the next one.
// Sums that might not fit int32 pass to int64 totals in pieces of a chunk.
//
//===----------------------------------------------------------------------===//

#include "CPU/Gemm/Gemm.h"
#include "CPU/Gemm/Stager.h"

#include <cmath>
#include <cstring>
#include <utility>

using namespace qrt;
using namespace qrt::cpu;

static constexpr int64_t kMinBlockRows = 48;
static constexpr int64_t kMaxBlockRows = 240;
static constexpr int64_t kBlockInputBytes = 256 << 10;
static constexpr int64_t kChunkSteps = 512;
/// The epilogue waits for this many sums, to spread the cost of its set-up.
static constexpr int64_t kFinishBytes = 4096;
static constexpr int64_t kSumRowBytes = kMaxTileColumns * kWordBytes;
static constexpr int64_t kSumBytes = kMaxBlockRows * kSumRowBytes;
static constexpr int64_t kTotalBytes = 2 * kSumBytes;

static int64_t chooseBlockRows(const Gemm &gemm) {
  int64_t rowBytes = gemm.geometry.channels * gemm.layout.operandBytes();
  if (gemm.layout.splitsOutliers)
    rowBytes += gemm.layout.steps() * 2;
  return std::clamp(kBlockInputBytes / std::max<int64_t>(rowBytes, 1),
                    kMinBlockRows, kMaxBlockRows);
}

static int64_t offsetTableBytes(const Gemm &gemm) {
  return roundUp(gemm.layout.steps() * sizeof(int64_t), kCacheLine);
}

/// An odd number of cache lines spreads the columns over the cache's sets.
static constexpr int64_t kOutlierSumStride =
    kMaxBlockRows * kWordBytes | kCacheLine;

/// The room for the TransposedRows of a block.
static int64_t transposedBytes(const Gemm &gemm) {
  if (!gemm.layout.splitsOutliers)
    return 0;
  return gemm.layout.panelWidth() * kOutlierSumStride +
         2 * gemm.layout.steps() * roundUp(chooseBlockRows(gemm), kCacheLine);
}

/// How many steps an int32 sum can take without wrapping.
static int64_t countSafeSteps(const Gemm &gemm) {
  int64_t largestInput = gemm.inputEncoding.bytes == 1 ? UINT8_MAX : -INT16_MIN;
  return INT32_MAX / (gemm.layout.operandsPerWord() * largestInput *
                      gemm.layout.largestWeight);
}

static bool hasPlainByteSums(const Gemm &gemm) {
  return gemm.weights.corrections && !gemm.layout.isShort &&
         !gemm.rowCorrections;
}

bool Gemm::requantizesSimply() const {
  float largest =
      0x1p31f * weights.largestMultiplier + UINT8_MAX * epilogue.residual.scale;
  return hasPlainByteSums(*this) && !rowScales && !weights.bias &&
         epilogue.output.bytes == 1 && epilogue.output.rounding == 0 &&
         epilogue.output.low <= epilogue.output.high &&
         (epilogue.residualType == QRT_NONE || epilogue.residual.bytes == 1) &&
         largest * epilogue.output.inverseScale < 0x1.fp30f;
}

bool Gemm::finishesSimply() const {
  if (epilogue.outputType != QRT_F32)
    return requantizesSimply();
  return hasPlainByteSums(*this) && epilogue.residual.bytes == 0 &&
         epilogue.clampMin == -INFINITY && epilogue.clampMax == INFINITY;
}

SumTile Gemm::makeSumTile(const Panel &panel) const {
  SumTile tile = {};
  tile.sumStride = panel.stepBytes;
  tile.columns = panel.columns;
  tile.corrections = offsetOrNull(weights.corrections, panel.column);
  tile.multipliers = offsetOrNull(weights.multipliers, panel.column);
  tile.bias = offsetOrNull(weights.bias, panel.column);
  tile.stride = layout.columns();
  return tile;
}

void Gemm::pointAtRows(SumTile &tile, const Panel &panel, int64_t row,
                       int rows) const {
  int64_t index = row * tile.stride + panel.column;
  tile.rows = rows;
  tile.rowScales = offsetOrNull(rowScales, row);
  tile.residual =
      offsetOrNull(residual, index * elementBytes(epilogue.residualType));
  tile.output = output + index * elementBytes(epilogue.outputType);
}

/// Whether the sums are already the output.
static bool hasNoEpilogue(const Gemm &gemm) {
  const Epilogue &epilogue = gemm.epilogue;
  return !gemm.layout.isInteger && !gemm.weights.bias &&
         epilogue.residualType == QRT_NONE && epilogue.outputType == QRT_F32 &&
         epilogue.clampMin == -INFINITY && epilogue.clampMax == INFINITY;
}

namespace {
/// Sums start from zero or from the corrections by row, or pass to int64.
enum class Summing { Plain, ByRow, Wide };

class ShareComputer {
public:
  ShareComputer(const Gemm &gemm, char *scratch)
      : gemm(gemm), kernels(*gemm.layout.kernels),
        multiply(gemm.layout.tileKernel()),
        finishing(gemm.layout.finishingKernel()),
        safeSteps(countSafeSteps(gemm)), planeBytes(gemm.layout.planeBytes()),
        columns(gemm.layout.columns()), steps(gemm.layout.steps()),
        sums(scratch), totals(reinterpret_cast<int64_t *>(sums + kSumBytes)),
        offsets(totals + kTotalBytes / sizeof(int64_t)),
        lines(reinterpret_cast<char *>(offsets) + offsetTableBytes(gemm)),
        band(lines + transposedBytes(gemm)) {}

  void compute(Share share) {
    int64_t blockRows = chooseBlockRows(gemm);
    Stager stager(gemm, blockRows);
    stager.computeOffsets(offsets);
    auto computeOne = gemm.weights.wideCorrections
                          ? &ShareComputer::computePanel<Summing::Wide>
                      : gemm.rowCorrections
                          ? &ShareComputer::computePanel<Summing::ByRow>
                          : &ShareComputer::computePanel<Summing::Plain>;
    if (finishing && steps <= kChunkSteps && gemm.finishesSimply())
      computeOne = &ShareComputer::computeAndFinish;
    int64_t blocks = divideCeil(share.rows.size(), blockRows);
    for (int64_t index = 0; index < blocks; ++index) {
      Range block = share.rows.part(index, blocks);
      stager.locate(block, share.rows.end, band, windows);
      int64_t first =
          computeStreamed(gemm, {block, share.panels}, windows, offsets, sums);
      transposedChannel = -1;
      for (int64_t number = first; number < share.panels.end; ++number) {
        Panel panel = gemm.layout.panel(number);
        hasOutlierSums =
            gemm.layout.splitsOutliers &&
            sumOutliers(block, panel, gemm.weights.outliers->ofPanel(number));
        (this->*computeOne)(block, panel);
      }
    }
  }

private:
  template <Summing How>
  void computePanel(Range block, const Panel &panel) {
    // Tiles of nearly equal height, since a very short one is slow.
    int64_t tiles = divideCeil(block.size(), kernels.tileRows);
    int64_t height = block.size() / tiles, tallTiles = block.size() % tiles;
    int64_t chunks = std::max<int64_t>(divideCeil(steps, kChunkSteps), 1);
    bool sumsAreOutput =
        hasNoEpilogue(gemm) && panel.columns * kWordBytes == panel.stepBytes;
    char *target =
        sumsAreOutput
            ? gemm.output + (block.begin * columns + panel.column) * kWordBytes
            : sums;
    int64_t finishRows = kFinishBytes / panel.stepBytes;
    bool keepsAllRows = chunks > 1 || sumsAreOutput || hasOutlierSums;
    SumTile sumTile = gemm.makeSumTile(panel);

    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      Tile tile = makeTile(panel, Range{0, steps}.part(chunk, chunks), tiles);
      tile.resume |= chunk != 0 || How == Summing::ByRow;
      if (sumsAreOutput)
        tile.sumStride = columns * kWordBytes;
      bool needsFinish = chunk + 1 == chunks && !sumsAreOutput;
      // Rows before `finished` are in the output. If it can, the start of
      // `sums` serves for the rows after it, which keeps them in the L1 cache.
      int64_t row = 0, finished = 0;
      for (int64_t index = 0; index < tiles; ++index) {
        tile.rows = windows + row;
        tile.rowCount = int(height + (index < tallTiles));
        tile.sums =
            target + (keepsAllRows ? row : row - finished) * tile.sumStride;
        if (How == Summing::ByRow && chunk == 0)
          kernels.startSums(tile, gemm.rowCorrections + block.begin + row);
        if (How == Summing::Wide)
          multiplyWide(tile, panel, chunks > 1 ? row : 0, chunk + 1 == chunks);
        else
          multiply(tile);
        tile.prefetch += tile.steps * tile.prefetchStride;
        row += tile.rowCount;
        if (needsFinish &&
            (row - finished >= finishRows || row == block.size())) {
          sumTile.sums = sums + (keepsAllRows ? finished : 0) * tile.sumStride;
          gemm.pointAtRows(sumTile, panel, block.begin + finished,
                           int(row - finished));
          kernels.finish(gemm.epilogue, sumTile);
          finished = row;
        }
      }
    }
  }

  void computeAndFinish(Range block, const Panel &panel) {
    int64_t tiles = divideCeil(block.size(), kernels.tileRows);
    int64_t shortTiles = tiles * kernels.tileRows - block.size();
    if (shortTiles > tiles)
      return computePanel<Summing::Plain>(block, panel);
    Tile tile = makeTile(panel, {0, steps}, tiles);
    tile.rows = windows;
    tile.rowCount = kernels.tileRows;
    SumTile out = gemm.makeSumTile(panel);
    for (int64_t count : {tiles - shortTiles, shortTiles}) {
      gemm.pointAtRows(out, panel, block.begin + (tile.rows - windows),
                       int(count * tile.rowCount));
      if (count != 0)
        finishing(tile, gemm.epilogue, out);
      tile.rows += out.rows;
      tile.sums += out.rows * tile.sumStride;
      tile.prefetch += count * steps * tile.prefetchStride;
      --tile.rowCount;
    }
  }

  /// Adds `tile` to the totals from `row` on. The last chunk leaves them in the
  /// tile's sums, as floats.
  void multiplyWide(const Tile &tile, const Panel &panel, int64_t row,
                    bool isLastChunk) const {
    WideTile wide = {};
    wide.sums = tile.sums;
    wide.rows = tile.rowCount;
    wide.width = panel.stepBytes / kWordBytes;
    wide.totals = totals + row * wide.width;
    if (!tile.resume)
      wide.starts = gemm.weights.wideCorrections + panel.column;

    Tile piece = tile;
    piece.resume = false;
    for (int plane = 0; plane < gemm.layout.planes; ++plane) {
      int64_t step = 0;
      do {
        piece.steps = std::min(safeSteps, tile.steps - step);
        piece.offsets = tile.offsets + step;
        piece.weights =
            tile.weights + plane * planeBytes + step * panel.stepBytes;
        piece.prefetch =
            tile.prefetch + plane * planeBytes + step * tile.prefetchStride;
        multiply(piece);
        step += piece.steps;
        wide.shift = 8 * plane;
        wide.isLast = isLastChunk && plane + 1 == gemm.layout.planes &&
                      step == tile.steps;
        kernels.addToTotals(wide);
        wide.starts = nullptr;
      } while (step < tile.steps);
    }
  }

  /// Sets `sums` to the outliers' products, and returns whether there are any.
  bool sumOutliers(Range block, const Panel &panel, OutlierList outliers) {
    if (outliers.count == 0)
      return false;
    Tile tile = makeTile(panel, {0, steps}, /*tiles=*/1);
    tile.rows = windows;
    int64_t sumBytes = gemm.layout.panelWidth() * kOutlierSumStride;
    TransposedRows rows = {block.size(), lines + sumBytes,
                           roundUp(block.size(), kOutlierLanes), lines,
                           kOutlierSumStride};
    if (std::exchange(transposedChannel, panel.channel) != panel.channel) {
      std::memset(rows.sums, 0, sumBytes);
      kernels.transposeRows(tile, gemm.layout.stepsPerRun(), rows);
    }
    kernels.multiplyOutliers(rows, outliers, tile);
    return true;
  }

  /// The first of `tiles`, which share the prefetching of the next chunk.
  Tile makeTile(const Panel &panel, Range chunk, int64_t tiles) const {
    chunk = gemm.layout.keepPairs(chunk);
    Tile tile = {};
    tile.rowShift = steps == 0 ? 0 : panel.channel * gemm.layout.operandBytes();
    tile.vectors = panel.vectors;
    tile.offsets = offsets + chunk.begin;
    tile.steps = chunk.size();
    tile.weights =
        gemm.weights.interleaved + panel.offset + chunk.begin * panel.stepBytes;
    tile.sums = sums;
    tile.sumStride = panel.stepBytes;
    tile.resume = hasOutlierSums;
    tile.prefetch = reinterpret_cast<uintptr_t>(tile.weights +
                                                tile.steps * panel.stepBytes);
    tile.prefetchStride =
        std::min(divideCeil(panel.stepBytes, tiles), kCacheLine);
    return tile;
  }

  const Gemm &gemm;
  const Kernels &kernels;
  const TileKernel multiply;
  const FinishingKernel finishing;
  const int64_t safeSteps, planeBytes, columns, steps;
  /// Whether the current panel's sums start from those of its outliers.
  bool hasOutlierSums = false;
  /// The first channel of the group whose inputs `lines` holds, or -1.
  int64_t transposedChannel = -1;
  // The five parts of the scratch memory.
  char *const sums;
  int64_t *const totals;
  int64_t *const offsets;
  char *const lines;
  char *const band;
  const char *windows[kMaxBlockRows];
};
} // namespace

int64_t qrt::cpu::scratchBytes(const Gemm &gemm) {
  return kSumBytes + kTotalBytes + offsetTableBytes(gemm) +
         transposedBytes(gemm) +
         roundUp(Stager(gemm, chooseBlockRows(gemm)).bytes(), kCacheLine);
}

void qrt::cpu::computeShare(const Gemm &gemm, Share share, char *scratch) {
  ShareComputer(gemm, scratch).compute(share);
}

//===- ByteProduct.cu - int8 products with their epilogue -----------------===//
//
// A slot holds 128 bytes of K for the tile's 128 rows, then for its columns.
// Each consumer sums 64 of the rows. The two blocks of a cluster have the same
// columns, and each copies half of them for both.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Hopper/ByteProduct.h"
#include "CUDA/Hopper/Pipeline.h"

using namespace qrt;
using namespace qrt::cuda;

static constexpr int kLhsBytes = kByteTileRows * kTileRowBytes;
static constexpr int kPieceBytes = sizeof(Words);
static constexpr int kRowPieces = kTileRowBytes / kPieceBytes;

namespace {
struct ByteTile {
  QRT_DEVICE ByteTile(const ByteJob &job, unsigned index, int columns) {
    unsigned perMatrix = job.rowTiles * job.columnTiles;
    matrix = int(index / perMatrix);
    TilePlace place(index % perMatrix, job.rowTiles, job.columnTiles);
    row = (place.row * job.cluster + int(blockIdx.x) % job.cluster) *
          kByteTileRows;
    column = place.column * columns;
  }
  int matrix, row, column;
};

/// Copies the windows of a convolution into a tile, so that they never exist as
/// a matrix in global memory. A warp has 32 rows, and a thread the same piece
/// of every fourth of them.
class WindowCopier {
public:
  QRT_DEVICE explicit WindowCopier(const Operand &windows)
      : windows(windows), lane(threadIdx.x % kWarpLanes) {}

  /// Each lane places one window, and hands it to the lanes that copy it.
  QRT_DEVICE void moveTo(const ByteTile &tile) {
    const Axis &y = windows.y, &x = windows.x;
    unsigned row = lesser<int>(tile.row + threadIdx.x, int(windows.rows) - 1);
    unsigned line = row / unsigned(x.output);
    unsigned image = line / unsigned(y.output);
    int top = int(line - image * y.output) * int(y.stride) - int(y.padBefore);
    int left = int(row - line * x.output) * int(x.stride) - int(x.padBefore);
    int origin = ((int(image) * int(y.input) + top) * int(x.input) + left) *
                 int(windows.pixelStride);
    uint32_t inLine = findPresentTaps(x, left, 1, 1);
    uint32_t present = findPresentTaps(y, top, inLine, int(x.kernel));
    QRT_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      origins[i] = int(shuffleFrom(origin, i * kRowStep + lane / kRowPieces));
      presentTaps[i] = shuffleFrom(present, i * kRowStep + lane / kRowPieces);
    }
    data = static_cast<const char *>(windows.data) +
           tile.matrix * windows.batchStride;
  }

  /// Past the last tap, the other operand has zeros.
  QRT_DEVICE void copy(char *tile, int step) const {
    const Axis &y = windows.y, &x = windows.x;
    int piece = lane % kRowPieces;
    unsigned k = step * kTileRowBytes + piece * kPieceBytes;
    unsigned tap = k / unsigned(windows.channels);
    unsigned tapY = tap / unsigned(x.kernel), tapX = tap % unsigned(x.kernel);
    if (tapY >= unsigned(y.kernel))
      return;
    int pixel =
        int(tapY) * int(y.dilation * x.input) + int(tapX) * int(x.dilation);
    int offset =
        pixel * int(windows.pixelStride) + int(k % unsigned(windows.channels));
    uint32_t padding = uint8_t(windows.zeroPoint) * 0x01010101u;
    QRT_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      int row = threadIdx.x - lane + i * kRowStep + lane / kRowPieces;
      char *target =
          tile + row * kTileRowBytes + (piece ^ row % kRowPieces) * kPieceBytes;
      if (presentTaps[i] >> tap & 1)
        copyAsync(target, data + (origins[i] + offset));
      else
        *reinterpret_cast<Words *>(target) = {
            {padding, padding, padding, padding}};
    }
  }

private:
  static constexpr int kRowStep = kWarpLanes / kRowPieces;
  static constexpr int kRows = kWarpLanes / kRowStep;

  /// `pattern`, shifted by `width` for each tap, where that is no padding.
  static QRT_DEVICE uint32_t findPresentTaps(const Axis &axis, int first,
                                             uint32_t pattern, int width) {
    uint32_t taps = 0;
    QRT_ROLLED
    for (int tap = 0; tap < int(axis.kernel); ++tap)
      if (unsigned(first + tap * int(axis.dilation)) < unsigned(axis.input))
        taps |= pattern << tap * width;
    return taps;
  }

  const Operand &windows;
  const char *data = nullptr;
  int lane;
  int origins[kRows] = {};
  uint32_t presentTaps[kRows] = {};
};

template <int Columns>
class ByteBlock {
public:
  QRT_DEVICE explicit ByteBlock(const ByteJob &job)
      : job(job), slices(tileMemory()), slots(slices + kSliceBytes),
        ring(slots + job.slots * kSlotBytes, job.slots),
        gathers(job.windows.data != nullptr) {}

  QRT_DEVICE void run() {
    admitNextKernel();
    if (threadIdx.x == 0)
      ring.init(1 + (gathers ? kGroupThreads : 0),
                job.cluster * kConsumers * kGroupWarps);
    syncCluster();
    awaitEarlierKernels();
    if (int warp = warpIndex(); warp < kGroupWarps) {
      shrinkRegistersTo<56>();
      produce();
    } else {
      growRegistersTo<224>();
      consume(warp - kGroupWarps);
    }
  }

private:
  static constexpr int kSlotBytes = kLhsBytes + Columns * kTileRowBytes;
  static constexpr int kWarpRows = 16, kGroupRows = kGroupWarps * kWarpRows;
  static constexpr int kSliceQuads = kSliceColumns / kQuad;
  using Sums = uint32_t[Columns / 2];

  template <typename Visit>
  QRT_DEVICE void forEachTile(Visit visit) const {
    QRT_ROLLED
    for (int index = blockIdx.x / job.cluster; index < job.tiles;
         index += gridDim.x / job.cluster)
      visit(ByteTile(job, index, Columns));
  }

  QRT_DEVICE char *slot() const { return slots + ring.slot * kSlotBytes; }

  QRT_DEVICE void copyMatrices(const ByteTile &tile, int step) const {
    int byte = step * kTileRowBytes;
    arriveExpecting(ring.full(),
                    (Columns + (gathers ? 0 : job.lhsRows)) * kTileRowBytes);
    if (!gathers)
      copyTile(slot(), job.lhs, byte, tile.row, tile.matrix, ring.full());
    char *rhs = slot() + kLhsBytes;
    if (job.cluster == 1)
      return copyTile(rhs, job.rhs, byte, tile.column, tile.matrix,
                      ring.full());
    int half = blockIdx.x % 2 * (Columns / 2);
    copyTileToPair(rhs + half * kTileRowBytes, job.rhs, byte,
                   tile.column + half, tile.matrix, ring.full());
  }

  QRT_DEVICE void produce() {
    if (!gathers && threadIdx.x != 0)
      return;
    WindowCopier windows(job.windows);
    forEachTile([&](const ByteTile &tile) {
      if (gathers)
        windows.moveTo(tile);
      QRT_ROLLED
      for (int step = 0; step < job.steps; ++step, ring.advance()) {
        ring.awaitEmpty();
        if (threadIdx.x == 0)
          copyMatrices(tile, step);
        if (!gathers)
          continue;
        windows.copy(slot(), step);
        expectCopies(ring.full());
        arrive(ring.full());
      }
    });
    // A block must outlive its copies, and its partner's arrivals.
    QRT_ROLLED
    for (int index = 0; index < job.slots; ++index, ring.advance())
      ring.awaitEmpty();
  }

  QRT_DEVICE void release(uint32_t empty) const {
    if (int lane = threadIdx.x % kWarpLanes; empty && lane < job.cluster)
      arriveInBlock(empty, lane);
  }

  QRT_DEVICE void multiply(Sums &sums, int group) {
    uint32_t previous = 0;
    pinRegisters(sums);
    QRT_ROLLED
    for (int step = 0; step < job.steps; ++step, ring.advance()) {
      ring.awaitFull();
      if (gathers)
        showStoresToProducts();
      uint32_t lhs = sharedAddress(slot()) / kOperandUnit,
               rhs = lhs + kLhsBytes / kOperandUnit;
      lhs += group * kGroupRows * kTileRowBytes / kOperandUnit;
      beginProducts();
      QRT_UNROLLED
      for (int byte = 0; byte < kTileRowBytes; byte += kProductBytes)
        startByteProduct(sums, lhs + byte / kOperandUnit,
                         rhs + byte / kOperandUnit);
      commitProducts();
      awaitProducts<1>();
      release(previous);
      previous = ring.empty();
    }
    awaitProducts<0>();
    pinRegisters(sums);
    release(previous);
  }

  /// The XOR spreads the pairs that four rows store over all banks.
  static QRT_DEVICE int sliceOffset(int row, int column) {
    return (row * kSliceColumns + (column ^ row % 4 * 8)) * sizeof(uint32_t);
  }

  QRT_DEVICE void storeSlice(const Sums &sums, int index, char *slice) const {
    constexpr int kPairs = kSliceColumns / 4;
    int lane = threadIdx.x % kWarpLanes;
    // Only constants may index registers.
    QRT_UNROLLED
    for (int constant = 0; constant < Columns / kSliceColumns; ++constant) {
      if (constant != index)
        continue;
      QRT_UNROLLED
      for (int pair = 0; pair < kPairs; ++pair) {
        int first = 2 * (constant * kPairs + pair);
        *reinterpret_cast<Vector<uint32_t, 2> *>(
            slice + sliceOffset(pair % 2 * 8 + lane / kQuad,
                                pair / 2 * 8 + lane % kQuad * 2)) = {
            {sums[first], sums[first + 1]}};
      }
    }
  }

  /// A thread gets the same quad of every second row of its warp's slice.
  QRT_DEVICE void finishTile(const Sums &sums, const ByteTile &tile,
                             int warp) const {
    constexpr int kRowStep = kWarpLanes / kSliceQuads;
    constexpr int kCount = kWarpRows / kRowStep;
    const Finishing &finishing = job.finishing;
    char *slice = slices + warp * sliceOffset(kWarpRows, 0);
    int lane = threadIdx.x % kWarpLanes;
    int row = lane / kSliceQuads, column = lane % kSliceQuads * kQuad;
    int firstRow = tile.row + warp * kWarpRows;
    if (firstRow >= finishing.rows)
      return;
    QRT_ROLLED
    for (int index = 0; index < Columns / kSliceColumns; ++index) {
      int firstColumn = tile.column + index * kSliceColumns;
      if (firstColumn >= finishing.columns)
        break;
      Finisher<kCount> finisher(finishing, finishing.terms, tile.matrix,
                                firstRow + row, kRowStep, firstColumn + column);
      syncWarp();
      storeSlice(sums, index, slice);
      syncWarp();
      Words quads[kCount];
      QRT_UNROLLED
      for (int i = 0; i < kCount; ++i)
        quads[i] =
            loadVector<Words>(slice + sliceOffset(row + i * kRowStep, column));
      finisher.finishIntegers(quads);
    }
  }

  QRT_DEVICE void consume(int warp) {
    int group = warp / kGroupWarps;
    forEachTile([&](const ByteTile &tile) {
      prefetchResidual(job.finishing, tile.matrix,
                       tile.row + group * kGroupRows, kGroupRows, tile.column,
                       Columns);
      Sums sums = {};
      multiply(sums, group);
      finishTile(sums, tile, warp);
    });
  }

  const ByteJob &job;
  char *slices, *slots;
  Ring ring;
  bool gathers;
};
} // namespace

template <int Columns>
QRT_KERNEL(kBlockThreads, 1)
byteProductKernel(QRT_PARAMETER ByteJob job) {
  ByteBlock<Columns>(job).run();
}

qrt_status qrt::cuda::launchByteProduct(Context &context, const ByteJob &job,
                                        int columns, int64_t blocks,
                                        int sharedBytes) {
  void (*kernel)(ByteJob) = byteProductKernel<256>;
  if (columns < 256)
    kernel = columns == 64 ? byteProductKernel<64> : byteProductKernel<128>;
  return launch(context, kernel,
                {{blocks, 1, 1}, kBlockThreads, sharedBytes, job.cluster}, job);
}

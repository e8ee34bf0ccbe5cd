//===- ByteProduct.cu - int8 products with their epilogue -----------------===//
//
// A slot holds 128 bytes of K for the tile's 128 rows, then for its columns.
// Each consumer sums 64 of the rows. The two blocks of a cluster have the same
// columns, and each copies half of them for both.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Hopper/ByteProduct.h"
#include "CUDA/Hopper/Pipeline.h"
#include "CUDA/Hopper/WindowCopier.h"

using namespace qrt;
using namespace qrt::cuda;

static constexpr int kLhsBytes = kByteTileRows * kTileRowBytes;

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
    else if (threadIdx.x == kWarpLanes)
      prefetchMap(job.rhs);
    else if (threadIdx.x == 2 * kWarpLanes && !gathers)
      prefetchMap(job.lhs);
    syncCluster();
    awaitEarlierKernels();
    if (int warp = warpIndex(); warp < kGroupWarps) {
      shrinkRegistersTo<56>();
      produce(warp == 0 && electLane());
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

  QRT_DEVICE void produce(bool copiesMatrices) {
    if (!gathers && !copiesMatrices)
      return;
    WindowCopier windows(job.windows);
    forEachTile([&](const ByteTile &tile) {
      if (gathers)
        windows.moveTo(tile.matrix, tile.row);
      QRT_ROLLED
      for (int step = 0; step < job.steps; ++step, ring.advance()) {
        ring.awaitEmpty();
        if (copiesMatrices)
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
      uint32_t lhs = operandAt(slot()), rhs = lhs + kLhsBytes / kOperandUnit;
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
  static QRT_DEVICE int sliceOffset(unsigned row, unsigned column) {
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
        int column = pair / 2 * 8;
        // In two parts, so that four registers hold all addresses.
        int offset = sliceOffset(lane / kQuad, column % 32 + lane % kQuad * 2) +
                     sliceOffset(pair % 2 * 8, column / 32 * 32);
        *reinterpret_cast<Vector<uint32_t, 2> *>(slice + offset) = {
            {sums[first], sums[first + 1]}};
      }
    }
  }

  /// A thread gets the same quad of every second row of its warp's slice.
  template <typename Form>
  QRT_DEVICE void finishTile(const Sums &sums, const ByteTile &tile,
                             int warp) const {
    constexpr int kRowStep = kWarpLanes / kSliceQuads;
    // As many rows as the registers hold beside the sums.
    constexpr int kCount = !Form::kIsUsual                           ? 2
                           : Form::kHasWideResidual && Columns > 128 ? 4
                                                                     : 8;
    const Finishing &finishing = job.finishing;
    char *slice = slices + warp * sliceOffset(kWarpRows, 0);
    int lane = threadIdx.x % kWarpLanes;
    int row = lane / kSliceQuads, column = lane % kSliceQuads * kQuad;
    int firstRow = tile.row + warp * kWarpRows;
    if (firstRow >= finishing.rows)
      return;
    Finisher<Form> finisher(finishing, finishing.terms, tile.matrix,
                            firstRow + row, kWarpRows);
    QRT_ROLLED
    for (int index = 0; index < Columns / kSliceColumns; ++index) {
      int firstColumn = tile.column + index * kSliceColumns;
      if (firstColumn >= finishing.columns)
        break;
      finisher.moveToColumn(firstColumn + column);
      QRT_ROLLED
      for (int top = 0; top < kWarpRows; top += kCount * kRowStep) {
        auto rows = finisher.template takeRows<kCount>(top, kRowStep);
        if (top == 0) {
          syncWarp();
          storeSlice(sums, index, slice);
          syncWarp();
        }
        Words quads[kCount];
        QRT_UNROLLED
        for (int i = 0; i < kCount; ++i)
          quads[i] = loadVector<Words>(
              slice + sliceOffset(row + i % 2 * kRowStep, column) +
              sliceOffset(top + i / 2 * 4, 0));
        finisher.finishIntegers(rows, quads);
      }
    }
  }

  QRT_DEVICE void consume(int warp) {
    int group = warp / kGroupWarps;
    forEachTile([&](const ByteTile &tile) {
      prefetchEpilogue(job.finishing, job.finishing.terms, tile.matrix,
                       tile.row + group * kGroupRows, kGroupRows, tile.column,
                       Columns);
      Sums sums = {};
      multiply(sums, group);
      withForm<UsualForm<QRT_I8, QRT_NONE>, UsualForm<QRT_I8, QRT_I8>,
               UsualForm<QRT_F32, QRT_NONE>, UsualForm<QRT_F32, QRT_F32>>(
          job.finishing,
          [&](auto form) { finishTile<decltype(form)>(sums, tile, warp); });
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

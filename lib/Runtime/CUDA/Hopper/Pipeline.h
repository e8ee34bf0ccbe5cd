//===- Pipeline.h - Producers, consumers and their tiles --------*- C++ -*-===//
//
// A block has three warpgroups. The first copies operands into a ring of slots
// in shared memory, and the other two multiply them. A block works through
// several tiles of the result, so the next tile's copies overlap an epilogue.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CUDA_HOPPER_PIPELINE_H
#define QRT_CUDA_HOPPER_PIPELINE_H

#include "CUDA/Hopper/Intrinsics.h"
#include "CUDA/Hopper/Tiling.h"
#include "CUDA/Kernels/Finisher.h"

namespace qrt::cuda {

constexpr int kGroupWarps = 4;
constexpr int kGroupThreads = kGroupWarps * kWarpLanes;
constexpr int kConsumers = 2;
constexpr int kBlockThreads = (1 + kConsumers) * kGroupThreads;
/// The bytes of each row that one wgmma takes.
constexpr int kProductBytes = 32;
/// What an operand's address counts.
constexpr int kOperandUnit = 16;

/// The compiler knows that all lanes agree on this, and so keeps what follows
/// from it in the uniform registers that wgmma reads.
QRT_DEVICE int warpIndex() {
  return int(shuffleFrom(threadIdx.x / kWarpLanes, 0));
}

/// Shared memory from the first address at which a tile can start.
QRT_DEVICE char *tileMemory() {
  return sharedMemory() + (-sharedAddress(sharedMemory()) % kTileAlignment);
}

/// One thread's place in the ring. Each slot has a barrier at which producers
/// say that it is full, and one at which consumers say that it is empty.
class Ring {
public:
  QRT_DEVICE Ring(const char *barriers, int slots)
      : barriers(sharedAddress(barriers)), slots(slots) {}

  /// One thread of the block does this, before syncCluster.
  QRT_DEVICE void init(int producers, int consumers) const {
    QRT_ROLLED
    for (Ring ring = *this; ring.lap == 0; ring.advance()) {
      initBarrier(ring.full(), producers);
      initBarrier(ring.empty(), consumers);
    }
  }

  QRT_DEVICE uint32_t full() const { return barriers + slot * 2 * kBytes; }
  QRT_DEVICE uint32_t empty() const { return full() + kBytes; }
  QRT_DEVICE void awaitFull() const { awaitPhase(full(), lap); }
  /// Returns at once in the first lap.
  QRT_DEVICE void awaitEmpty() const { awaitPhase(empty(), lap ^ 1); }

  QRT_DEVICE void advance(int count = 1) {
    slot += count;
    if (slot >= slots) {
      slot -= slots;
      lap ^= 1;
    }
  }

  int slot = 0;

private:
  static constexpr int kBytes = sizeof(uint64_t);
  uint32_t barriers;
  int slots, lap = 0;
};

/// A tile's row and column among the tiles. Numbering them down bands of a few
/// rows lets the tiles that run together share both operands in the L2 cache.
struct TilePlace {
  QRT_DEVICE TilePlace(unsigned index, unsigned rows, unsigned columns) {
    constexpr unsigned kBandRows = 8;
    unsigned top = index / columns / kBandRows * kBandRows;
    unsigned height = lesser(rows - top, kBandRows);
    index -= top * columns;
    row = int(top + index % height);
    column = int(index / height);
  }
  int row, column;
};

/// The warpgroup fetches what the epilogue of a tile reads.
QRT_DEVICE void prefetchEpilogue(const Finishing &job, const ColumnTerms &terms,
                                 int matrix, int firstRow, int rows,
                                 int firstColumn, int columns) {
  int thread = threadIdx.x % kGroupThreads;
  rows = lesser(rows, int(job.rows) - firstRow);
  columns = lesser(columns, int(job.columns) - firstColumn);
  auto fetch = [&](const auto *data, int64_t first, int count) {
    constexpr int kSectorBytes = 32;
    if (int index = thread * int(kSectorBytes / sizeof(*data));
        data && index < count)
      prefetchLineToL1(data + first + index);
  };
  int64_t term = matrix * job.termBatchStride + firstColumn;
  fetch(terms.corrections, term, columns);
  fetch(terms.multipliers, term, columns);
  fetch(terms.bias, term, columns);
  fetch(job.rowScales, firstRow, rows);
  if (!job.results.residual)
    return;
  int bytes = bytesOf(job.results.epilogue.residualType);
  QRT_ROLLED
  for (int row = thread; row < rows; row += kGroupThreads) {
    const char *first =
        job.results.residual +
        outputIndex(job, matrix, firstRow + row, firstColumn) * bytes;
    QRT_ROLLED
    for (int offset = 0; offset < columns * bytes; offset += kLineBytes)
      prefetchLine(first + offset);
  }
}

} // namespace qrt::cuda

#endif // QRT_CUDA_HOPPER_PIPELINE_H

//===- PackedFused.cu - Products that decode weights in registers ---------===//
//
// A block multiplies one panel by up to 64 rows over a range of steps, which
// cp.async streams through a ring in shared memory. The weights are the 16 x 16
// operand of mma, so that one row of input wastes only the 8-wide side. Scales
// are applied to the f32 sums, and the weights are never rounded.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Kernels/Experts.h"
#include "CUDA/Kernels/PackedDecode.h"

using namespace qrt;
using namespace qrt::cuda;

/// The rows of one mma.
static constexpr int kTileRows = 8;
static constexpr int kCopyBytes = sizeof(Words);
static constexpr int kRowBytes = kStepColumns * sizeof(uint16_t);
static constexpr int kRowPieces = kRowBytes / kCopyBytes;

namespace {
/// The number of steps in the ring.
template <int Tiles>
constexpr int kRing = Tiles <= 2 ? 4 : 3;

/// A thread's sums for one tile: four channels of two rows, as two fragments.
template <typename T>
struct TileSums {
  QRT_DEVICE T &at(int row, int channel) {
    return fragments[channel / 2][channel % 2 * 2 + row];
  }
  T fragments[2][4];
};

/// One block's work. `Bits` is the matrix's uniformBits, or 0 for any matrix.
template <int Bits, int Tiles, bool IsInteger>
class Block {
public:
  QRT_DEVICE Block(const FusedJob &job, const PackedMatrix &matrix,
                   int64_t panel, int64_t firstRow, int rows)
      : job(job), matrix(matrix), thread(threadIdx.x), rows(rows), panel(panel),
        firstRow(firstRow) {
    begin = int(int64_t(matrix.stepCount) * blockIdx.y / gridDim.y);
    end = int(int64_t(matrix.stepCount) * (blockIdx.y + 1) / gridDim.y);
    slotBytes = kRows * kRowBytes + matrix.largestStepBytes;
  }

  QRT_DEVICE void run() {
    constexpr int kAhead = kRing<Tiles> - 1;
    // The first weights load while the input is still being computed. They all
    // join the first group of copies.
    QRT_UNROLLED
    for (int slot = 0; slot < kAhead; ++slot)
      if (begin + slot < end)
        fetchWeights(begin + slot, slot);
    beginKernel();
    QRT_UNROLLED
    for (int slot = 0; slot < kAhead; ++slot) {
      if (begin + slot < end)
        fetchInput(begin + slot, slot);
      commitCopies();
    }

    int slot = 0, freeSlot = kAhead;
    QRT_ROLLED
    for (int step = begin; step < end; ++step) {
      uint32_t formats = Bits ? 0 : matrix.steps[step].formats;
      awaitCopies<kAhead - 1>();
      syncBlock();
      if (step + kAhead < end) {
        fetchWeights(step + kAhead, freeSlot);
        fetchInput(step + kAhead, freeSlot);
      }
      commitCopies();
      if constexpr (Bits != 0)
        multiplyUniform(slotAt(slot));
      else
        multiplyMixed(slotAt(slot), formats);
      freeSlot = slot;
      slot = slot == kAhead ? 0 : slot + 1;
    }
    store();
  }

private:
  static constexpr int kRows = Tiles * kTileRows;

  /// A slot holds the step's input, then its weights.
  QRT_DEVICE char *slotAt(int slot) const {
    return sharedMemory() + slot * slotBytes;
  }

  /// Odd rows swap halves of 128 bytes, so that two rows fill all banks.
  static QRT_DEVICE int inputOffset(int row, int piece) {
    return row * kRowBytes + (piece ^ row % 2 * kQuad) * kCopyBytes;
  }

  QRT_DEVICE void fetchWeights(int step, int slot) const {
    constexpr int kRoundBytes = kPanelThreads * kCopyBytes;
    int own = thread * kCopyBytes;
    const char *source = matrix.panels + panel * matrix.panelBytes + own;
    char *target = slotAt(slot) + kRows * kRowBytes + own;
    if constexpr (Bits != 0) {
      source += int64_t(step) * matrix.largestStepBytes;
      QRT_UNROLLED
      for (int round = 0; round < Bits; ++round)
        copyAsync(target + round * kRoundBytes, source + round * kRoundBytes);
      if (own < matrix.headerBytes)
        copyAsync(target + Bits * kRoundBytes, source + Bits * kRoundBytes);
    } else {
      uint32_t offset = matrix.steps[step].offset;
      int bytes = (matrix.steps[step + 1].offset - offset) * kOffsetUnit;
      source += int64_t(offset) * kOffsetUnit;
      QRT_ROLLED
      for (int done = 0; done + own < bytes; done += kRoundBytes)
        copyAsync(target + done, source + done);
    }
  }

  QRT_DEVICE void fetchInput(int step, int slot) const {
    int piece = thread % kRowPieces;
    int column = step * kStepColumns + piece * kThreadColumns;
    bool hasColumn = Bits || column < matrix.stagedDepth;
    const uint16_t *input = static_cast<const uint16_t *>(job.input) +
                            firstRow * job.inputStride +
                            (hasColumn ? column : 0);
    QRT_UNROLLED
    for (int tile = 0; tile < Tiles; ++tile) {
      int row = tile * kTileRows + thread / kRowPieces;
      copyAsyncOrZero(slotAt(slot) + inputOffset(row, piece),
                      input + lesser(row, rows - 1) * job.inputStride,
                      hasColumn && row < rows);
    }
  }

  QRT_DEVICE void multiplyChunk(TileSums<float> &sums, const Pairs &pairs,
                                const char *input, int tile, int chunk) const {
    int lane = thread % kWarpLanes;
    auto x =
        loadVector<Words>(input + inputOffset(tile * kTileRows + lane / kQuad,
                                              chunk * kQuad + lane % kQuad));
    QRT_UNROLLED
    for (int i = 0; i < kQuad; i += 2) {
      QRT_UNROLLED
      for (int c = 0; c < kQuad; c += 2)
        multiplyHalves(sums.fragments[c / 2],
                       {pairs.at(i, c), pairs.at(i, c + 1), pairs.at(i + 1, c),
                        pairs.at(i + 1, c + 1)},
                       x[i], x[i + 1]);
    }
  }

  QRT_DEVICE void addScaled(int tile, TileSums<float> &sums,
                            const Header &header) {
    QRT_UNROLLED
    for (int i = 0; i < 2 * kQuad; ++i) {
      float &total = totals[tile].at(i / kQuad, i % kQuad);
      total = fusedMultiplyAdd(sums.at(i / kQuad, i % kQuad),
                               header.scales[i % kQuad], total);
    }
  }

  /// The sums of a chunk are integers below 2^20, and so exact.
  QRT_DEVICE void addExactly(int tile, TileSums<float> &sums,
                             const Header &header, bool endsGroup) {
    QRT_UNROLLED
    for (int i = 0; i < 2 * kQuad; ++i) {
      int64_t &sum = groupSums[tile].at(i / kQuad, i % kQuad);
      sum += int32_t(sums.at(i / kQuad, i % kQuad));
      if (endsGroup) {
        totals[tile].at(i / kQuad, i % kQuad) +=
            float(sum) * header.scales[i % kQuad];
        sum = 0;
      }
    }
  }

  QRT_DEVICE void multiplyUniform(const char *input) {
    const char *data = input + kRows * kRowBytes;
    Header header = loadHeader(matrix, data, thread, Bits);
    // Eight tiles leave no registers for a whole step of decoded weights.
    constexpr int kSpan = Tiles < 8 ? kStepChunks : kStepChunks / 2;
    QRT_ROLLED
    for (int first = 0; first < kStepChunks; first += kSpan) {
      Pairs pairs[kSpan];
      QRT_UNROLLED
      for (int i = 0; i < kSpan; ++i)
        pairs[i] = decodeAs<Bits>(data + matrix.headerBytes +
                                      (first + i) * Bits * kBytesPerBit,
                                  thread, header.zeroPoints);
      QRT_UNROLLED
      for (int tile = 0; tile < Tiles; ++tile) {
        TileSums<float> sums = {};
        QRT_UNROLLED
        for (int i = 0; i < kSpan; ++i)
          multiplyChunk(sums, pairs[i], input, tile, first + i);
        addScaled(tile, sums, header);
      }
    }
  }

  QRT_DEVICE void multiplyMixed(const char *input, uint32_t formats) {
    const char *data = input + kRows * kRowBytes;
    Header header = {};
    QRT_ROLLED
    for (int chunk = 0; formats != 0; ++chunk, formats >>= 8) {
      int bits = formats & kFormatBits;
      if (formats & kHasHeader) {
        header = loadHeader(matrix, data, thread, bits);
        data += matrix.headerBytes;
      }
      Pairs pairs = decode(bits, data, thread, header.zeroPoints);
      data += bits * kBytesPerBit;
      QRT_UNROLLED
      for (int tile = 0; tile < Tiles; ++tile) {
        TileSums<float> sums = {};
        multiplyChunk(sums, pairs, input, tile, chunk);
        if constexpr (IsInteger)
          addExactly(tile, sums, header, formats & kEndsGroup);
        else
          addScaled(tile, sums, header);
      }
    }
  }

  QRT_DEVICE void store() {
    int64_t stride = (int64_t(matrix.channels) + kPanelChannels - 1) /
                     kPanelChannels * kPanelChannels;
    float *sums = job.sums + blockIdx.y * job.rows * stride +
                  panel * kPanelChannels + thread / kQuad * kQuad;
    QRT_UNROLLED
    for (int i = 0; i < 2 * Tiles; ++i) {
      TileSums<float> &tile = totals[i / 2];
      int row = i / 2 * kTileRows + thread % kQuad * 2 + i % 2;
      Words bits;
      QRT_UNROLLED
      for (int c = 0; c < kQuad; ++c)
        bits[c] = bitsOf(tile.at(i % 2, c));
      if (row < rows)
        storeWords(sums + (firstRow + row) * stride, bits.values);
    }
  }

  const FusedJob &job;
  const PackedMatrix &matrix;
  int thread, rows, begin, end, slotBytes;
  int64_t panel, firstRow;
  TileSums<float> totals[Tiles] = {};
  TileSums<int64_t> groupSums[IsInteger ? Tiles : 1] = {};
};

struct Variant {
  void (*kernel)(FusedJob);
  int rows, ring;
};
} // namespace

template <int Bits, int Tiles, bool IsInteger>
QRT_KERNEL(kPanelThreads, Tiles > 2 || IsInteger ? 2 : 4)
fusedKernel(QRT_PARAMETER FusedJob job) {
  constexpr int kRows = Tiles * kTileRows;
  // Blocks that read the same weights start together.
  unsigned rowBlocks =
      gridDim.x / ((job.matrix.channels + kPanelChannels - 1) / kPanelChannels);
  unsigned rowBlock = blockIdx.x % rowBlocks;
  PackedMatrix matrix = job.matrix;
  int64_t firstRow = int64_t(rowBlock) * kRows;
  int rows = int(lesser<int64_t>(job.rows - firstRow, kRows));
  if (job.tiles) {
    awaitEarlierKernels();
    ExpertTile tile = job.tiles[rowBlock];
    if (!tile.expert || !tile.expert->isPacked)
      return;
    matrix = tile.expert->matrix;
    firstRow = tile.firstSlot;
    rows = tile.rows;
  }
  Block<Bits, Tiles, IsInteger>(job, matrix, blockIdx.x / rowBlocks, firstRow,
                                rows)
      .run();
}

template <int Tiles>
static Variant floatVariant(int bits) {
  void (*kernel)(FusedJob) = fusedKernel<0, Tiles, false>;
  if (bits == 4 || bits == 8)
    kernel =
        bits == 4 ? fusedKernel<4, Tiles, false> : fusedKernel<8, Tiles, false>;
  return {kernel, Tiles * kTileRows, kRing<Tiles>};
}

/// The smallest variant that holds `rows`, or else the largest.
static Variant findVariant(const FusedJob &job, int64_t rows) {
  if (job.isInteger)
    return {fusedKernel<0, 2, true>, 2 * kTileRows, kRing<2>};
  int bits = job.matrix.uniformBits;
  return rows <= kTileRows       ? floatVariant<1>(bits)
         : rows <= 2 * kTileRows ? floatVariant<2>(bits)
         : rows <= 4 * kTileRows ? floatVariant<4>(bits)
                                 : floatVariant<8>(bits);
}

static LaunchShape shapeOf(const FusedJob &job, const Variant &variant) {
  int64_t blocks = divideCeil(job.matrix.channels, kPanelChannels) *
                   countTiles(job.rows, job.matrices, variant.rows);
  return {{blocks, job.splits, 1},
          kPanelThreads,
          variant.ring *
              (variant.rows * kRowBytes + job.matrix.largestStepBytes)};
}

qrt_status qrt::cuda::planFused(Context &context, int64_t matrices,
                                FusedJob &job) {
  // Fewer steps would not fill the ring.
  constexpr int kFewestSteps = 4;
  // More blocks on a multiprocessor would only add partial sums.
  constexpr int kMostResident = 4;
  job.splits = 1;
  job.matrices = int32_t(matrices);
  // Leave room for an expert that gets twice its share.
  Variant variant =
      findVariant(job, std::min(job.rows, 2 * job.rows / matrices));
  if (shapeOf(job, variant).sharedBytes > context.sharedLimit)
    variant = findVariant(job, variant.rows / 2);
  job.blockRows = variant.rows;
  // The groups of an integer product are added in order.
  if (job.isInteger || job.matrix.channels == 0)
    return QRT_OK;

  LaunchShape shape = shapeOf(job, variant);
  int resident = 0;
  QRT_TRY(context.countResidentBlocks(kernelHandle(variant.kernel), shape,
                                      resident));
  resident = std::min(resident, kMostResident * context.multiprocessors);
  job.splits = int32_t(
      std::max<int64_t>(std::min<int64_t>(resident / shape.blocks[0],
                                          job.matrix.stepCount / kFewestSteps),
                        1));
  return QRT_OK;
}

qrt_status qrt::cuda::multiplyFused(Context &context, const FusedJob &job) {
  Variant variant = findVariant(job, job.blockRows);
  return launch(context, variant.kernel, shapeOf(job, variant), job);
}

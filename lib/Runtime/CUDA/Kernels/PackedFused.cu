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

/// One block's work.
template <int Tiles, bool IsInteger>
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
      PackedStep format = IsInteger ? matrix.steps[step] : stepAt(matrix, step);
      awaitCopies<kAhead - 1>();
      syncBlock();
      if (step + kAhead < end) {
        fetchWeights(step + kAhead, freeSlot);
        fetchInput(step + kAhead, freeSlot);
      }
      commitCopies();
      multiplyStep(slotAt(slot), format);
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

  /// The XOR spreads one piece of eight rows over all banks.
  static QRT_DEVICE int inputOffset(int row, int piece) {
    return row * kRowBytes + (piece ^ row % kTileRows) * kCopyBytes;
  }

  QRT_DEVICE void fetchWeights(int index, int slot) const {
    PackedStep step = stepAt(matrix, index);
    const char *source = dataOf(matrix, panel, step);
    char *target = slotAt(slot) + kRows * kRowBytes;
    QRT_ROLLED
    for (int byte = thread * kCopyBytes, bytes = bytesOf(matrix, step);
         byte < bytes; byte += kPanelThreads * kCopyBytes)
      copyAsync(target + byte, source + byte);
  }

  QRT_DEVICE void fetchInput(int step, int slot) const {
    int piece = thread % kRowPieces;
    int column = step * kStepColumns + piece * kThreadColumns;
    bool hasColumn = column < job.rows.stride;
    const uint16_t *input = static_cast<const uint16_t *>(job.rows.data) +
                            firstRow * job.rows.stride +
                            (hasColumn ? column : 0);
    QRT_UNROLLED
    for (int tile = 0; tile < Tiles; ++tile) {
      int row = tile * kTileRows + thread / kRowPieces;
      copyAsyncOrZero(slotAt(slot) + inputOffset(row, piece),
                      input + lesser(row, rows - 1) * job.rows.stride,
                      hasColumn && row < rows);
    }
  }

  QRT_DEVICE void multiplyTile(TileSums<float> &sums, const Pairs &pairs,
                               const char *input, int tile, int chunk) const {
    int lane = thread % kWarpLanes;
    uint32_t x[kQuad];
    loadMatrices(input + inputOffset(tile * kTileRows + lane % kTileRows,
                                     chunk * kQuad + lane / kTileRows),
                 x);
    multiplyChunk(sums, pairs, x);
  }

  QRT_DEVICE void addScaled(int tile, TileSums<float> &sums,
                            const Floats &scales) {
    QRT_UNROLLED
    for (int i = 0; i < 2 * kQuad; ++i) {
      float &total = totals[tile].at(i / kQuad, i % kQuad);
      total = fusedMultiplyAdd(sums.at(i / kQuad, i % kQuad), scales[i % kQuad],
                               total);
    }
  }

  /// The sums of a step are integers below 2^22, and so exact.
  QRT_DEVICE void addExactly(int tile, TileSums<float> &sums,
                             const Floats &scales, bool endsGroup) {
    // A whole group needs no conversions.
    if (endsGroup && !isInsideGroup) {
      QRT_UNROLLED
      for (int i = 0; i < 2 * kQuad; ++i)
        totals[tile].at(i / kQuad, i % kQuad) +=
            sums.at(i / kQuad, i % kQuad) * scales[i % kQuad];
      return;
    }
    QRT_UNROLLED
    for (int i = 0; i < 2 * kQuad; ++i) {
      int64_t &sum = groupSums[tile].at(i / kQuad, i % kQuad);
      sum += int32_t(sums.at(i / kQuad, i % kQuad));
      if (endsGroup) {
        totals[tile].at(i / kQuad, i % kQuad) += float(sum) * scales[i % kQuad];
        sum = 0;
      }
    }
  }

  /// Scales the sums of every `Share` chunks, which have one header.
  template <int Share, int Span>
  QRT_DEVICE void multiplySpan(const char *input, const StepData &step,
                               const Pairs (&pairs)[Span], int first,
                               unsigned groupEnds) {
    QRT_UNROLLED
    for (int start = 0; start < Span; start += Share) {
      Floats scales = step.loadScales(first + start, thread);
      bool endsGroup = groupEnds >> (first + start + Share - 1) & 1;
      QRT_UNROLLED
      for (int tile = 0; tile < Tiles; ++tile) {
        TileSums<float> sums = {};
        QRT_UNROLLED
        for (int i = start; i < start + Share; ++i)
          multiplyTile(sums, pairs[i], input, tile, first + i);
        if constexpr (IsInteger)
          addExactly(tile, sums, scales, endsGroup);
        else
          addScaled(tile, sums, scales);
      }
      isInsideGroup = !endsGroup;
    }
  }

  QRT_DEVICE void multiplyStep(const char *input, PackedStep format) {
    // Eight tiles leave no registers for a whole step of decoded weights.
    constexpr int kSpan = Tiles < 8 ? kStepChunks : kStepChunks / 2;
    StepData step(matrix, format, input + kRows * kRowBytes);
    QRT_ROLLED
    for (int first = 0; first < kStepChunks; first += kSpan) {
      Pairs pairs[kSpan];
      decode(step, first, thread, pairs);
      if (step.headers * kSpan <= kStepChunks)
        multiplySpan<kSpan>(input, step, pairs, first, format.groupEnds);
      else
        multiplySpan<1>(input, step, pairs, first, format.groupEnds);
    }
  }

  QRT_DEVICE void store() {
    int64_t stride = (int64_t(matrix.channels) + kPanelChannels - 1) /
                     kPanelChannels * kPanelChannels;
    float *sums = job.sums + blockIdx.y * job.rows.count * stride +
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
  /// Whether `groupSums` hold the start of a group.
  bool isInsideGroup = false;
  TileSums<int64_t> groupSums[IsInteger ? Tiles : 1] = {};
};

struct Variant {
  void (*kernel)(FusedJob);
  int rows, ring;
};
} // namespace

template <int Tiles, bool IsInteger>
QRT_KERNEL(kPanelThreads, Tiles > 2 || IsInteger ? 2 : 5 - Tiles)
fusedKernel(QRT_PARAMETER FusedJob job) {
  constexpr int kRows = Tiles * kTileRows;
  // Blocks that read the same weights start together.
  unsigned rowBlocks =
      gridDim.x / ((job.matrix.channels + kPanelChannels - 1) / kPanelChannels);
  unsigned rowBlock = blockIdx.x % rowBlocks;
  PackedMatrix matrix = job.matrix;
  int64_t firstRow = int64_t(rowBlock) * kRows;
  int rows = int(lesser<int64_t>(job.rows.count - firstRow, kRows));
  if (job.rows.tiles) {
    awaitEarlierKernels();
    ExpertTile tile = job.rows.tiles[rowBlock];
    if (!tile.expert || !tile.expert->isPacked)
      return;
    matrix = tile.expert->matrix;
    firstRow = tile.firstSlot;
    rows = tile.rows;
  }
  Block<Tiles, IsInteger>(job, matrix, blockIdx.x / rowBlocks, firstRow, rows)
      .run();
}

template <int Tiles, bool IsInteger = false>
static Variant variantOf() {
  return {fusedKernel<Tiles, IsInteger>, Tiles * kTileRows, kRing<Tiles>};
}

/// The smallest variant that holds `rows`, or else the largest.
static Variant findVariant(const FusedJob &job, int64_t rows) {
  if (job.isInteger)
    return variantOf<2, true>();
  return rows <= kTileRows       ? variantOf<1>()
         : rows <= 2 * kTileRows ? variantOf<2>()
         : rows <= 4 * kTileRows ? variantOf<4>()
                                 : variantOf<8>();
}

static LaunchShape shapeOf(const FusedJob &job, const Variant &variant) {
  int64_t blocks = divideCeil(job.matrix.channels, kPanelChannels) *
                   countTiles(job.rows.count, job.matrices, variant.rows);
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
      findVariant(job, std::min(job.rows.count, 2 * job.rows.count / matrices));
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

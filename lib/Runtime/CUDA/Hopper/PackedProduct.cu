//===- PackedProduct.cu - Packed products on warpgroups -------------------===//
//
// wgmma takes its 64-wide operand from registers, so that is where a consumer
// decodes and scales a panel's weights, while the previous chunk is multiplied.
// The rows are the other operand, whose width can be as small as 8.
//
// A slot holds one step. In a tile of two panels each consumer has its own, and
// in a tile of one they take turns at the steps.
//
// Blocks that share a tile leave their sums in the workspace. Whichever comes
// last adds them in the order of the blocks, so none waits and the bits repeat.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Hopper/PackedProduct.h"
#include "CUDA/Hopper/Pipeline.h"
#include "CUDA/Kernels/Experts.h"
#include "CUDA/Kernels/PackedDecode.h"

#include <iterator>

using namespace qrt;
using namespace qrt::cuda;

namespace {
/// The steps that a block has of one tile.
struct Segment {
  PackedMatrix matrix;
  int firstPanel, firstRow, rows;
  int begin, end;
  /// The tile's number among the shared ones, or -1 if the block has all of it.
  int sharedTile;
};

template <int Rows>
class PackedBlock {
public:
  QRT_DEVICE explicit PackedBlock(const PackedJob &job)
      : job(job), inputs(tileMemory()),
        weights(inputs + job.slots * kInputBytes),
        exchange(weights + job.slots * slotWeightBytes() + kBarrierBytes),
        ring(exchange - kBarrierBytes, job.slots) {}

  QRT_DEVICE void run() {
    admitNextKernel();
    if (threadIdx.x == 0)
      ring.init(2, job.panels * kGroupWarps);
    else if (threadIdx.x == kWarpLanes)
      prefetchMap(job.input);
    syncCluster();
    if (int warp = warpIndex(); warp < kGroupWarps) {
      shrinkRegistersTo<kIsHalfBlock ? 32 : 40>();
      // Weights are constant, and fill the ring while the input is computed.
      if (warp != 0 || job.experts)
        awaitEarlierKernels();
      if (warp < 2 && electLane())
        warp == 0 ? copyWeights() : copyInput();
    } else {
      growRegistersTo<kIsHalfBlock ? 104 : 232>();
      awaitEarlierKernels();
      consume(warp / kGroupWarps - 1);
    }
  }

private:
  static constexpr bool kIsHalfBlock = kBlocksEach<Rows> == 2;
  /// The largest half block has no registers for a second chunk.
  static constexpr int kPendingChunks = Rows == kMostHalfBlockRows ? 0 : 1;
  /// A step's input is two tiles.
  static constexpr int kTileBytes = Rows * kTileRowBytes;
  static constexpr int kInputBytes = 2 * kTileBytes;
  /// The rows of a thread, each with a quad of channels.
  static constexpr int kQuads = Rows / 4;

  /// A thread's first two channels are in one product, and the others in a
  /// second. Quad q is row 8 * (q / 2) + 2 * (thread % 4) + q % 2.
  struct Sums {
    QRT_DEVICE float &at(int quad, int channel) {
      return products[channel / 2][quad / 2 * 4 + channel % 2 * 2 + quad % 2];
    }
    /// Sums travel in fragments, whose registers are neighbours. Fragment f has
    /// two channels in the rows of quads f and f ^ 1.
    QRT_DEVICE Words bitsAt(int fragment) const {
      const float *own = products[fragment % 2] + fragment / 2 * kQuad;
      return {{bitsOf(own[0]), bitsOf(own[1]), bitsOf(own[2]), bitsOf(own[3])}};
    }
    QRT_DEVICE void add(int fragment, Floats terms) {
      QRT_UNROLLED
      for (int i = 0; i < kQuad; ++i)
        products[fragment % 2][fragment / 2 * kQuad + i] += terms[i];
    }
    QRT_DEVICE void pin() {
      pinRegisters(products[0]);
      pinRegisters(products[1]);
    }
    float products[2][Rows / 2];
  };

  static QRT_DEVICE unsigned thread() { return threadIdx.x % kGroupThreads; }
  QRT_DEVICE int slotWeightBytes() const {
    return job.panels * job.matrix.largestRoundedBytes;
  }
  QRT_DEVICE char *slotInput() const {
    return inputs + ring.slot * kInputBytes;
  }
  QRT_DEVICE char *slotWeights(int panel) const {
    return weights + ring.slot * slotWeightBytes() +
           panel * job.matrix.largestRoundedBytes;
  }

  /// Fills in what follows from the tile, and tells whether it has work.
  QRT_DEVICE bool place(int tile, Segment &segment) const {
    TilePlace place(tile, job.schedule.rowTiles, job.schedule.columnTiles);
    segment.firstPanel = place.column * job.panels;
    segment.matrix = job.matrix;
    segment.firstRow = place.row * Rows;
    segment.rows = lesser(int(job.finishing.rows) - segment.firstRow, Rows);
    if (job.experts) {
      ExpertTile own = job.experts[place.row];
      if (!own.expert || !own.expert->isPacked)
        return false;
      segment.matrix = own.expert->matrix;
      segment.firstRow = own.firstSlot;
      segment.rows = own.rows;
    }
    segment.end = lesser(segment.end, segment.matrix.stepCount);
    return segment.rows > 0;
  }

  template <typename Visit>
  QRT_DEVICE void forEachSegment(Visit visit) const {
    const Schedule &schedule = job.schedule;
    int whole = blockIdx.x;
    int next = schedule.sharedTiles ? blockIdx.x * schedule.share : 0;
    int last =
        lesser(next + schedule.share, schedule.sharedTiles * schedule.steps);
    QRT_ROLLED
    while (whole < schedule.wholeTiles || next < last) {
      Segment segment = {{}, 0, 0, 0, 0, schedule.steps, -1};
      int tile = whole;
      whole += gridDim.x;
      if (tile >= schedule.wholeTiles) {
        int shared = int(unsigned(next) / unsigned(schedule.steps));
        tile = schedule.wholeTiles + shared;
        segment.begin = next - shared * schedule.steps;
        segment.end = lesser(segment.begin + last - next, schedule.steps);
        next += segment.end - segment.begin;
        if (segment.end - segment.begin < schedule.steps)
          segment.sharedTile = shared;
      }
      if (place(tile, segment))
        visit(segment);
    }
  }

  /// Past the matrix, a consumer gets the last panel again and stores nothing.
  static QRT_DEVICE int panelAt(const Segment &segment, int index) {
    return lesser(segment.firstPanel + index,
                  (segment.matrix.channels - 1) / kPanelChannels);
  }

  QRT_DEVICE void copyWeights() {
    forEachSegment([&](const Segment &segment) {
      QRT_ROLLED
      for (int index = segment.begin; index < segment.end;
           ++index, ring.advance()) {
        PackedStep step = stepAt(segment.matrix, index);
        int bytes = roundedBytesOf(segment.matrix, step);
        ring.awaitEmpty();
        arriveExpecting(ring.full(), job.panels * bytes);
        QRT_ROLLED
        for (int panel = 0; panel < job.panels; ++panel)
          copyBytes(slotWeights(panel),
                    dataOf(segment.matrix, panelAt(segment, panel), step),
                    bytes, ring.full());
      }
    });
  }

  QRT_DEVICE void copyInput() {
    forEachSegment([&](const Segment &segment) {
      QRT_ROLLED
      for (int index = segment.begin; index < segment.end;
           ++index, ring.advance()) {
        ring.awaitEmpty();
        arriveExpecting(ring.full(), kInputBytes);
        QRT_UNROLLED
        for (int half = 0; half < 2; ++half)
          copyTile(slotInput() + half * kTileBytes, job.input,
                   (2 * index + half) * kTileRowBytes, segment.firstRow, 0,
                   ring.full());
      }
    });
  }

  /// Gives back the slot of the previous step, if there was one.
  QRT_DEVICE void release() const {
    // The first lane speaks for the loads of all.
    syncWarp();
    if (previous && threadIdx.x % kWarpLanes == 0)
      arrive(previous);
  }

  /// The last chunk is still being multiplied on return.
  template <int Bits>
  QRT_DEVICE void multiplyStep(Sums &sums, const StepData &step) {
    uint32_t input = operandAt(slotInput());
    ring.awaitFull();
    ChunkCodes<Bits> codes(step, 0, thread());
    HalfScales scales = step.loadHalfScales(0, thread());
    QRT_UNROLLED
    for (int chunk = 0; chunk < kStepChunks; ++chunk) {
      Pairs pairs = decode(codes);
      pairs.scale(scales);
      if (chunk + 1 < kStepChunks) {
        codes = ChunkCodes<Bits>(step, chunk + 1, thread());
        scales = step.loadHalfScales(chunk + 1, thread());
      }
      pinRegisters(pairs.values);
      beginProducts();
      QRT_UNROLLED
      for (int i = 0; i < kQuad; i += 2) {
        int offset =
            chunk / 2 * kTileBytes + (chunk % 2 * 2 + i / 2) * kProductBytes;
        QRT_UNROLLED
        for (int c = 0; c < kQuad; c += 2)
          startHalfProduct(sums.products[c / 2],
                           {pairs.at(i, c), pairs.at(i, c + 1),
                            pairs.at(i + 1, c), pairs.at(i + 1, c + 1)},
                           input + offset / kOperandUnit);
      }
      commitProducts();
      awaitProducts<kPendingChunks>();
      if (chunk == 0)
        release();
    }
    previous = ring.empty();
  }

  QRT_DEVICE void multiply(Sums &sums, const Segment &segment, int group) {
    int panel = job.panels == 2 ? group : 0;
    int stride = job.panels == 2 ? 1 : kConsumers;
    int index = segment.begin + stepsToSkip;
    previous = 0;
    sums.pin();
    QRT_ROLLED
    while (index < segment.end) {
      PackedStep format = stepAt(segment.matrix, index);
      int end = lesser(index + format.run, segment.end);
      withWidth(format.bits, [&](auto bits) {
        format.bits = bits.value;
        QRT_ROLLED
        do {
          multiplyStep<bits.value>(
              sums, StepData(segment.matrix, format, slotWeights(panel)));
          ring.advance(stride);
          index += stride;
        } while (index < end);
      });
    }
    stepsToSkip = index - greater(segment.begin, segment.end);
    awaitProducts<0>();
    sums.pin();
    release();
  }

  /// Gives the first consumer the sums of both.
  QRT_DEVICE void joinConsumers(Sums &sums, int group) const {
    constexpr int kBarrier = 1 + kConsumers;
    Words *fragments = reinterpret_cast<Words *>(exchange) + thread();
    // The previous tile's sums may not have been read yet.
    syncThreads(kBarrier, kConsumers * kGroupThreads);
    QRT_UNROLLED
    for (int f = 0; f < kQuads; ++f)
      if (group == 1)
        fragments[f * kGroupThreads] = sums.bitsAt(f);
    syncThreads(kBarrier, kConsumers * kGroupThreads);
    QRT_UNROLLED
    for (int f = 0; f < kQuads; ++f)
      if (group == 0)
        sums.add(f, loadVector<Floats>(fragments + f * kGroupThreads));
  }

  /// Tells whether this block came last, and then gives it the sums of all.
  QRT_DEVICE bool joinBlocks(Sums &sums, const Segment &segment,
                             int group) const {
    const Schedule &schedule = job.schedule;
    unsigned start = segment.sharedTile * schedule.steps,
             share = schedule.share;
    int first = start / share, last = (start + schedule.steps - 1) / share;
    auto fragmentsOf = [&](int block) {
      // A block shares at most its first tile and its last.
      int tile = 2 * block + (block * share < start);
      return reinterpret_cast<Words *>(job.partialSums) +
             (tile * job.panels + group) * kQuads * kGroupThreads + thread();
    };
    // Fragments beyond the rows hold nothing of use.
    auto exists = [&](int f) {
      return f / 2 * 8 + thread() % kQuad * 2 < segment.rows;
    };
    int32_t *arrivals = job.arrivals + segment.sharedTile * job.panels + group;
    auto isLast = [&](auto count) {
      return syncThreads(1 + group, kGroupThreads,
                         thread() == 0 && count(arrivals) == last - first);
    };

    // The first block usually ends last, and can then spare its large stores.
    bool isFirst = int(blockIdx.x) == first;
    if (kIsHalfBlock || !isFirst ||
        !isLast([](int32_t *counter) { return readArrivals(counter); })) {
      QRT_UNROLLED
      for (int f = 0; f < kQuads; ++f)
        if (exists(f))
          storeWords(fragmentsOf(blockIdx.x) + f * kGroupThreads,
                     sums.bitsAt(f).values);
      syncThreads(1 + group, kGroupThreads);
      if (!isLast([](int32_t *counter) { return countArrival(counter); }))
        return false;
    }
    if (thread() == 0)
      *arrivals = 0;
    if (!isFirst)
      sums = {};
    // Loading the sums of a few blocks before adding any hides their latency.
    constexpr int kAhead = kQuads < 8 ? 16 / kQuads : 1;
    QRT_ROLLED
    for (int block = first + isFirst; block <= last; block += kAhead) {
      QRT_UNROLLED
      for (int i = 0; i < kAhead * kQuads; ++i) {
        int f = i % kQuads, from = block + i / kQuads;
        sums.add(f,
                 from <= last && exists(f)
                     ? loadVector<Floats>(fragmentsOf(from) + f * kGroupThreads)
                     : Floats{});
      }
    }
    return true;
  }

  QRT_DEVICE ColumnTerms termsOf(const Segment &segment) const {
    return {nullptr, segment.matrix.channelScales, job.finishing.terms.bias};
  }

  /// A strip has every eighth row of a few. Its number is a constant in the
  /// usual forms, and otherwise selects its sums.
  template <int Count, typename Form>
  QRT_DEVICE void finishStrip(const Finisher<Form> &finisher, Sums &sums,
                              int strip) const {
    auto rows =
        finisher.template takeRows<Count>(strip / 2 * Count * 8 + strip % 2, 8);
    Floats reals[Count];
    QRT_UNROLLED
    for (int own = 0; own < kQuads / Count; ++own)
      if (own == 0 || own == strip)
        forEachElement<Count>([&](int r, int channel) {
          reals[r][channel] =
              sums.at((own / 2 * Count + r) * 2 + own % 2, channel);
        });
    finisher.finish(rows, reals);
  }

  template <typename Form>
  QRT_DEVICE void finishTile(Sums &sums, const Segment &segment,
                             int panel) const {
    int row = thread() % kQuad * 2;
    Finisher<Form> finisher(job.finishing, termsOf(segment), 0,
                            segment.firstRow + row, segment.rows - row);
    finisher.moveToColumn(panel * kPanelChannels + thread() / kQuad * kQuad);
    if constexpr (Form::kIsUsual) {
      constexpr int kCount = Rows > 32 ? 4 : Rows > 8 ? 2 : 1;
      QRT_UNROLLED
      for (int strip = 0; strip < kQuads / kCount; ++strip)
        finishStrip<kCount>(finisher, sums, strip);
    } else {
      constexpr int kCount = kIsHalfBlock ? 1 : 2;
      QRT_ROLLED
      for (int strip = 0; strip < kQuads / kCount; ++strip)
        finishStrip<kCount>(finisher, sums, strip);
    }
  }

  QRT_DEVICE void consume(int group) {
    if (job.panels == 1)
      ring.slot = stepsToSkip = group;
    forEachSegment([&](const Segment &segment) {
      int panel = segment.firstPanel + (job.panels == 2 ? group : 0);
      prefetchEpilogue(job.finishing, termsOf(segment), 0, segment.firstRow,
                       segment.rows, panel * kPanelChannels, kPanelChannels);
      Sums sums = {};
      multiply(sums, segment, group);
      if (Rows <= kMostNarrowRows && job.panels == 1) {
        joinConsumers(sums, group);
        if (group == 1)
          return;
      }
      if (segment.sharedTile < 0 || joinBlocks(sums, segment, group))
        withForm<UsualForm<QRT_F16, QRT_NONE>, UsualForm<QRT_F32, QRT_NONE>,
                 UsualForm<QRT_F32, QRT_F32>>(job.finishing, [&](auto form) {
          finishTile<decltype(form)>(sums, segment, panel);
        });
    });
  }

  const PackedJob &job;
  char *inputs, *weights, *exchange;
  Ring ring;
  /// The barrier of the slot that is still being multiplied, or 0.
  uint32_t previous = 0;
  /// 1 if the next segment's first step is the other consumer's.
  int stepsToSkip = 0;
};
} // namespace

template <int Rows>
QRT_KERNEL(kBlockThreads, kBlocksEach<Rows>)
packedProductKernel(QRT_PARAMETER PackedJob job) {
  PackedBlock<Rows>(job).run();
}

/// The kernel for `rows`, from entry `Index` of kPackedTileRows on.
template <size_t Index = 0>
static auto findKernel(int rows) -> void (*)(PackedJob) {
  constexpr int kRows = kPackedTileRows[Index];
  if constexpr (Index + 1 < std::size(kPackedTileRows))
    if (rows != kRows)
      return findKernel<Index + 1>(rows);
  return packedProductKernel<kRows>;
}

qrt_status qrt::cuda::launchPackedProduct(Context &context,
                                          const PackedJob &job, int rows,
                                          int64_t blocks, int sharedBytes) {
  return launch(context, findKernel(rows),
                {{blocks, 1, 1}, kBlockThreads, sharedBytes}, job);
}

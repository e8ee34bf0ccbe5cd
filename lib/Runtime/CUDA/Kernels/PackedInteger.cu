//===- PackedInteger.cu - A few integer rows, split along K ---------------===//
//
// The scaled sums of the groups must be added in order, but can be found in
// any. A block has 32 channels of 8 rows. In each round its warps take a step
// each, straight from global memory, and leave their exact sums in shared
// memory. Then a thread for each result adds them.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Kernels/Finisher.h"
#include "CUDA/Kernels/PackedDecode.h"

using namespace qrt;
using namespace qrt::cuda;

static constexpr int kRows = 8, kChannels = kWarpLanes, kWarps = kRows;
static constexpr int kStrips = kPanelChannels / kChannels;

namespace {
struct SplitJob {
  PackedMatrix matrix;
  PackedRows rows;
  Finishing finishing;
};

/// What a warp found in a step. The last chunk of each group has the sums of
/// that group's chunks, and so has the step's last chunk.
struct alignas(Floats) StepSums {
  float sums[kStepChunks][kRows][kChannels];
  float scales[kStepChunks][kChannels];
  uint32_t groupEnds;
};

/// y = y + float(sum of a group) * scale, for one result.
class OrderedSum {
public:
  QRT_DEVICE void add(const StepSums &step, int row, int channel) {
    QRT_UNROLLED
    for (int chunk = 0; chunk < kStepChunks; ++chunk) {
      if (!(step.groupEnds >> chunk & 1))
        continue;
      float sum = step.sums[chunk][row][channel];
      if (isCarrying)
        sum = float(carried + int32_t(sum));
      total += sum * step.scales[chunk][channel];
      carried = 0;
      isCarrying = false;
    }
    if (step.groupEnds >> (kStepChunks - 1))
      return;
    carried += int32_t(step.sums[kStepChunks - 1][row][channel]);
    isCarrying = true;
  }

  float total = 0;

private:
  /// The sum of a group that began in an earlier step.
  int64_t carried = 0;
  bool isCarrying = false;
};
} // namespace

/// The sums of a step are integers below 2^22, and so exact.
static QRT_DEVICE void sumStep(const SplitJob &job, int index, StepSums &out) {
  int lane = threadIdx.x % kWarpLanes;
  int thread = blockIdx.x % kStrips * kWarpLanes + lane;
  int64_t row = int64_t(blockIdx.y) * kRows + lane / kQuad;
  const uint16_t *input =
      static_cast<const uint16_t *>(job.rows.data) + row * job.rows.stride;
  uint32_t x[kStepChunks][kQuad];
  forEachElement<kStepChunks>([&](int chunk, int i) {
    int column =
        index * kStepColumns + chunk * kChunkColumns + columnOf(thread, i);
    x[chunk][i] = row < job.rows.count && column < job.rows.stride
                      ? loadVector<uint32_t>(input + column)
                      : 0;
  });
  uint32_t groupEnds = job.matrix.steps[index].groupEnds;
  StepData step(job.matrix, blockIdx.x / kStrips, index);
  // Each lane of a quad fetches the scales of one chunk.
  Floats scales = step.loadScales(lane % kQuad, thread);
  Pairs pairs[kStepChunks];
  decode(step, 0, thread, pairs);

  if (lane == 0)
    out.groupEnds = groupEnds;
  int channel = lane / kQuad * kQuad;
  *reinterpret_cast<Floats *>(&out.scales[lane % kQuad][channel]) = scales;
  TileSums<float> sums = {};
  QRT_UNROLLED
  for (int chunk = 0; chunk < kStepChunks; ++chunk) {
    multiplyChunk(sums, pairs[chunk], x[chunk]);
    if (chunk + 1 < kStepChunks && !(groupEnds >> chunk & 1))
      continue;
    QRT_UNROLLED
    for (int r = 0; r < 2; ++r)
      *reinterpret_cast<Floats *>(
          &out.sums[chunk][lane % kQuad * 2 + r][channel]) = {
          {sums.at(r, 0), sums.at(r, 1), sums.at(r, 2), sums.at(r, 3)}};
    sums = {};
  }
}

/// The blocks of a panel each fetch a part of the step.
static QRT_DEVICE void prefetchStep(const PackedMatrix &matrix, int index) {
  if (index >= matrix.stepCount)
    return;
  PackedStep step = stepAt(matrix, index);
  int line = threadIdx.x % kWarpLanes * kStrips + blockIdx.x % kStrips;
  if (line * kLineBytes < bytesOf(matrix, step))
    prefetchLine(dataOf(matrix, blockIdx.x / kStrips, step) +
                 line * kLineBytes);
}

QRT_KERNEL(kWarps *kWarpLanes, 2) splitKernel(QRT_PARAMETER SplitJob job) {
  constexpr int kRoundsAhead = 2;
  auto *steps = reinterpret_cast<StepSums *>(sharedMemory());
  int warp = threadIdx.x / kWarpLanes, lane = threadIdx.x % kWarpLanes;
  int64_t row = int64_t(blockIdx.y) * kRows + warp;
  for (int round = 0; round < kRoundsAhead; ++round)
    prefetchStep(job.matrix, round * kWarps + warp);
  beginKernel();

  OrderedSum sum;
  QRT_ROLLED
  for (int first = 0; first < job.matrix.stepCount; first += kWarps) {
    int count = lesser(job.matrix.stepCount - first, kWarps);
    prefetchStep(job.matrix, first + kRoundsAhead * kWarps + warp);
    if (warp < count)
      sumStep(job, first + warp, steps[warp]);
    syncBlock();
    for (int index = 0; index < count && row < job.rows.count; ++index)
      sum.add(steps[index], warp, lane);
    syncBlock();
  }

  Floats quad[1];
  QRT_UNROLLED
  for (int i = 0; i < kQuad; ++i)
    quad[0][i] = floatOf(shuffleXor(bitsOf(sum.total), i));
  if (lane % kQuad != 0)
    return;
  Finisher<> finisher(job.finishing, job.finishing.terms, 0, row, 1);
  finisher.moveToColumn(int64_t(blockIdx.x) * kChannels + lane);
  finisher.finish(finisher.takeRows<1>(0, 1), quad);
}

bool qrt::cuda::isWorthSplitting(const Context &context,
                                 const PackedMatrix &matrix, int64_t rows) {
  // On an H200, three waves of these blocks take as long as one of the fused
  // kernel's.
  constexpr int64_t kMostWaves = 2, kResident = 2;
  return divideCeil(matrix.channels, kChannels) * divideCeil(rows, kRows) <=
         kMostWaves * kResident * context.multiprocessors;
}

qrt_status qrt::cuda::multiplySplit(Context &context,
                                    const PackedMatrix &matrix,
                                    const PackedRows &rows,
                                    const Finishing &finishing) {
  return launch(context, splitKernel,
                {{divideCeil(matrix.channels, kChannels),
                  divideCeil(rows.count, kRows), 1},
                 kWarps * kWarpLanes,
                 kWarps * sizeof(StepSums)},
                {matrix, rows, finishing});
}

//===- PackedUnpack.cu - Packed weights as floats -------------------------===//

#include "CUDA/Kernels/PackedDecode.h"

using namespace qrt;
using namespace qrt::cuda;

namespace {
struct RowReading {
  PackedMatrix matrix;
  const int64_t *indices;
  int64_t count;
  float *output;
  Fault *fault;
};

struct Unpacking {
  PackedMatrix matrix;
  int64_t firstPanel;
  uint16_t *output;
};
} // namespace

static QRT_DEVICE float halfOf(uint32_t pair, int half) {
  return widenHalf(uint16_t(pair >> 16 * half));
}

/// A thread for each eight staged columns of a row, and at least one a row.
QRT_ITEM_KERNEL readRowsKernel(QRT_PARAMETER RowReading p) {
  beginKernel();
  const PackedMatrix &matrix = p.matrix;
  int64_t pieces = greater(matrix.stagedDepth / kThreadColumns, 1);
  int64_t row = itemIndex() / pieces;
  int piece = int(itemIndex() - row * pieces);
  if (row >= p.count)
    return;
  int64_t channel = p.indices ? p.indices[row] : row;
  bool exists = channel >= 0 && channel < matrix.channels;
  if (!exists && piece == 0)
    *p.fault = Fault::RowIndex;
  if (matrix.stagedDepth == 0)
    return;

  uint32_t own[kQuad] = {};
  float scale = 0;
  if (exists) {
    int chunk = piece / kQuad % kStepChunks;
    StepData step(matrix, channel / kPanelChannels,
                  piece / kQuad / kStepChunks);
    int thread = int(channel % kPanelChannels) / kQuad * kQuad + piece % kQuad;
    Floats scales = step.loadScales(chunk, thread);
    Pairs pairs[1];
    decode(step, chunk, thread, pairs);
    QRT_UNROLLED
    for (int c = 0; c < kQuad; ++c) {
      bool isOwn = c == channel % kQuad;
      scale = isOwn ? scales[c] : scale;
      QRT_UNROLLED
      for (int i = 0; i < kQuad; ++i)
        own[i] = isOwn ? pairs[0].at(i, c) : own[i];
    }
  }
  QRT_UNROLLED
  for (int i = 0; i < kThreadColumns; ++i) {
    int position =
        piece / kQuad * kChunkColumns + columnOf(piece, i / 2) + i % 2;
    int column = matrix.columns ? matrix.columns[position] : position;
    if (column >= 0 && column < matrix.depth)
      p.output[row * matrix.depth + column] = halfOf(own[i / 2], i % 2) * scale;
  }
}

/// Word i of lane l becomes word l of lane i, among four neighbouring lanes.
static QRT_DEVICE Words transposeAcrossLanes(Words words) {
  QRT_UNROLLED
  for (int mask = 1; mask < kQuad; mask *= 2) {
    bool isUpper = threadIdx.x & mask;
    QRT_UNROLLED
    for (int low = 0; low < kQuad; ++low) {
      if (low & mask)
        continue;
      uint32_t got = shuffleXor(isUpper ? words[low] : words[low | mask], mask);
      words[low] = isUpper ? got : words[low];
      words[low | mask] = isUpper ? words[low | mask] : got;
    }
  }
  return words;
}

/// A block for each step of each panel. Sixteen neighbouring threads write the
/// step of one channel.
QRT_KERNEL(kStepChunks *kPanelThreads, 2)
unpackKernel(QRT_PARAMETER Unpacking p) {
  admitNextKernel();
  const PackedMatrix &matrix = p.matrix;
  int64_t panel = blockIdx.x / matrix.stepCount;
  int index = blockIdx.x % matrix.stepCount * kStepChunks +
              threadIdx.x / kQuad % kStepChunks;
  int channel = threadIdx.x / (kQuad * kStepChunks) * kQuad;
  int thread = channel + threadIdx.x % kQuad;

  StepData step(matrix, p.firstPanel + panel, index / kStepChunks);
  Pairs pairs[1];
  decode(step, index % kStepChunks, thread, pairs);
  pairs[0].scale(step.loadHalfScales(index % kStepChunks, thread));
  awaitEarlierKernels();
  QRT_UNROLLED
  for (int c = 0; c < kQuad; ++c) {
    Words halves;
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i)
      halves[i] = pairs[0].at(i, c);
    halves = transposeAcrossLanes(halves);
    if (index * kChunkColumns < matrix.stagedDepth)
      storeWords(p.output +
                     (panel * kPanelChannels + channel + c) *
                         matrix.stagedDepth +
                     index * kChunkColumns + thread % kQuad * kThreadColumns,
                 halves.values);
  }
}

qrt_status qrt::cuda::readRows(Context &context, const PackedMatrix &matrix,
                               const int64_t *indices, int64_t count,
                               float *output) {
  int64_t pieces = std::max(matrix.stagedDepth / kThreadColumns, 1);
  return launch(context, readRowsKernel, itemShape(count * pieces),
                {matrix, indices, count, output, context.fault()});
}

qrt_status qrt::cuda::unpackPanels(Context &context, const PackedMatrix &matrix,
                                   Range panels, void *output) {
  return launch(
      context, unpackKernel,
      {{panels.size() * matrix.stepCount, 1, 1}, kStepChunks * kPanelThreads},
      {matrix, panels.begin, static_cast<uint16_t *>(output)});
}

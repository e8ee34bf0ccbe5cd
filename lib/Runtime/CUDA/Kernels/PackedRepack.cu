//===- PackedRepack.cu - From the portable layout to panels ---------------===//

#include "CUDA/Kernels/PackedDecode.h"

using namespace qrt;
using namespace qrt::cuda;

static QRT_DEVICE uint32_t scaleBits(const RepackJob &job, int64_t entry) {
  return loadBits(job.scales, job.matrix.scaleBytes, entry, 1)[0];
}

static QRT_DEVICE uint32_t readCode(const uint8_t *stream, int bits,
                                    int index) {
  int first = index * bits;
  uint32_t window = stream[first / 8];
  if (first % 8 + bits > 8)
    window |= stream[first / 8 + 1] << 8;
  return window >> first % 8 & ((1u << bits) - 1);
}

/// A block for each chunk of each panel. Padding gets zeros.
QRT_KERNEL(kPanelThreads, 2) repackKernel(QRT_PARAMETER RepackJob job) {
  beginKernel();
  const PackedMatrix &matrix = job.matrix;
  unsigned chunks = matrix.stepCount * kStepChunks;
  int64_t panel = blockIdx.x / chunks;
  int thread = threadIdx.x, index = blockIdx.x % chunks;
  int chunk = index % kStepChunks;
  StepData step(matrix, panel, index / kStepChunks);
  ChunkSource source = job.chunks[index];

  if (chunk * step.headers % kStepChunks == 0) {
    char *header = const_cast<char *>(step.header(chunk));
    int64_t channel = panel * kPanelChannels + thread;
    int64_t entry = channel * job.groups + source.group;
    bool exists = channel < matrix.channels;
    uint32_t scale = exists ? scaleBits(job, entry) : 0;
    float relative = widenFloat(scale, matrix.scaleType) *
                     invertPowerOfTwo(matrix.channelScales[channel]);
    storeBitsAs<uint16_t>(header, thread, 1, {{packHalves(relative, 0)}});
    if (matrix.hasZeroPoints)
      header[kHalfScalesBytes + thread] = exists ? job.zeroPoints[entry] : 0;
    if (matrix.givenBytes)
      storeBits(const_cast<char *>(step.givenScales(chunk)), matrix.scaleBytes,
                thread, 1, {{scale}});
  }

  auto *words =
      reinterpret_cast<uint32_t *>(const_cast<char *>(step.codes(chunk)));
  // The default zero point is that of the step's width.
  uint32_t lift =
      matrix.hasZeroPoints ? 0 : ((1u << step.bits) - (1u << source.bits)) / 2;
  uint32_t streams[2] = {};
  int filled = 0, word = 0;
  QRT_ROLLED
  for (int pair = 0; pair < kThreadPairs; ++pair) {
    int64_t channel =
        panel * kPanelChannels + thread / kQuad * kQuad + pair % kQuad;
    QRT_UNROLLED
    for (int half = 0; half < 2; ++half) {
      int column = columnOf(thread, pair / kQuad) + half;
      if (channel < matrix.channels && column < source.size)
        streams[half] |=
            (readCode(job.codes + channel * job.rowBytes + source.offset,
                      source.bits, column) +
             lift)
            << filled;
    }
    filled += step.bits;
    if (filled < 16)
      continue;
    words[wordIndex(step.bits, thread, word++)] =
        (streams[0] & 0xffff) | streams[1] << 16;
    streams[0] >>= 16;
    streams[1] >>= 16;
    filled -= 16;
  }
}

/// A thread for each channel of the panels.
QRT_KERNEL(kPanelThreads, 2) channelScalesKernel(QRT_PARAMETER RepackJob job) {
  beginKernel();
  int64_t channel = int64_t(blockIdx.x) * kPanelChannels + threadIdx.x;
  uint32_t largest = 0;
  if (channel < job.matrix.channels)
    for (int chunk = 0; chunk < job.matrix.stagedDepth / kChunkColumns;
         ++chunk) {
      float scale = widenFloat(
          scaleBits(job, channel * job.groups + job.chunks[chunk].group),
          job.matrix.scaleType);
      largest = greater<uint32_t>(largest, bitsOf(scale) & INT32_MAX);
    }
  const_cast<float *>(job.matrix.channelScales)[channel] =
      job.matrix.givenBytes ? rangeScale(largest, kScaleExponent) : 1;
}

qrt_status qrt::cuda::repack(Context &context, const RepackJob &job) {
  int64_t panels = divideCeil(job.matrix.channels, kPanelChannels);
  int64_t chunks = int64_t(job.matrix.stepCount) * kStepChunks;
  QRT_TRY(launch(context, channelScalesKernel, {{panels, 1, 1}, kPanelThreads},
                 job));
  return launch(context, repackKernel, {{panels * chunks, 1, 1}, kPanelThreads},
                job);
}

//===- DenseExperts.cu - Routed rows through dense layers -----------------===//
//
// A warp multiplies 16 channels by 16 rows of a tile, straight from global
// memory. Four neighbouring lanes read 64 consecutive bytes of a channel or a
// row. That permutes the depth of mma alike in both operands, which is
// harmless.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Kernels/Experts.h"
#include "CUDA/Kernels/Quads.h"

using namespace qrt;
using namespace qrt::cuda;

static constexpr int kThreads = 128;
static constexpr int kWarpChannels = 16, kWarpRows = 16;
static constexpr int kBlockChannels = kThreads / kWarpLanes * kWarpChannels;
/// The rows of one mma, and the distance between a lane's two channels.
static constexpr int kHalf = 8;

namespace {
class Warp {
public:
  QRT_DEVICE explicit Warp(const DenseExpertsJob &job)
      : job(job), lane(threadIdx.x % kWarpLanes) {
    unsigned tiles = job.routing.tileCount;
    tile = job.routing.tiles[blockIdx.x % tiles];
    tile.firstSlot += blockIdx.y * kWarpRows;
    tile.rows = lesser<int>(tile.rows - blockIdx.y * kWarpRows, kWarpRows);
    firstChannel = int64_t(blockIdx.x / tiles) * kBlockChannels +
                   threadIdx.x / kWarpLanes * kWarpChannels;
  }

  QRT_DEVICE bool hasWork() const {
    return tile.rows > 0 && !tile.expert->isPacked &&
           firstChannel < job.columns;
  }

  QRT_DEVICE void multiplyIntegers() const {
    int64_t totals[2][4] = {};
    for (int left = 0; left < job.inputPlanes; ++left)
      for (int right = 0; right < tile.expert->planes; ++right) {
        int32_t sums[2][4] = {};
        multiplyPlanes(left, right, sums);
        QRT_UNROLLED
        for (int i = 0; i < 8; ++i)
          totals[i / 4][i % 4] +=
              sums[i / 4][i % 4] * (int64_t(1) << 8 * (left + right));
      }
    const ColumnTerms &terms = tile.expert->terms;
    QRT_UNROLLED
    for (int i = 0; i < 8; ++i) {
      int index = i / 4 * kHalf + lane % kQuad * 2 + i % 2;
      int64_t channel = ownChannel() + i % 4 / 2 * kHalf;
      if (index >= tile.rows || channel >= job.columns)
        continue;
      int64_t row = sourceRow(index);
      float rowScale = job.rowScales ? job.rowScales[row] : 1;
      store(row, channel,
            float(totals[i / 4][i % 4] + terms.corrections[channel]) *
                (rowScale * terms.multipliers[channel]));
    }
  }

  /// Takes four rows at a time.
  QRT_DEVICE void multiplyFloats() const {
    int64_t depth = job.input.depth;
    const float *weights =
        reinterpret_cast<const float *>(tile.expert->weights) +
        ownChannel() * depth;
    QRT_ROLLED
    for (int first = 0; first < tile.rows; first += kQuad) {
      const float *rows[kQuad];
      QRT_UNROLLED
      for (int r = 0; r < kQuad; ++r)
        rows[r] = static_cast<const float *>(job.input.data) +
                  sourceRow(first + r) * depth;
      float sums[2][kQuad] = {};
      for (int64_t k = lane % kQuad * kQuad; k < depth; k += kQuad * kQuad) {
        Floats w[2] = {loadVector<Floats>(weights + k),
                       loadVector<Floats>(weights + kHalf * depth + k)};
        QRT_UNROLLED
        for (int r = 0; r < kQuad; ++r) {
          auto x = loadVector<Floats>(rows[r] + k);
          QRT_UNROLLED
          for (int i = 0; i < 2 * kQuad; ++i)
            sums[i / kQuad][r] = fusedMultiplyAdd(
                w[i / kQuad][i % kQuad], x[i % kQuad], sums[i / kQuad][r]);
        }
      }
      QRT_UNROLLED
      for (int i = 0; i < 2 * kQuad; ++i) {
        float sum = sums[i / kQuad][i % kQuad];
        sum += floatOf(shuffleXor(bitsOf(sum), 1));
        sum += floatOf(shuffleXor(bitsOf(sum), 2));
        int64_t channel = ownChannel() + i / kQuad * kHalf;
        if (i % kQuad == lane % kQuad && first + i % kQuad < tile.rows &&
            channel < job.columns)
          store(sourceRow(first + i % kQuad), channel, sum);
      }
    }
  }

private:
  QRT_DEVICE int64_t ownChannel() const { return firstChannel + lane / kQuad; }

  /// Indices past the tile repeat its last row.
  QRT_DEVICE int64_t sourceRow(int index) const {
    return job.routing
        .sourceRows[tile.firstSlot + lesser(index, tile.rows - 1)];
  }

  QRT_DEVICE void multiplyPlanes(int left, int right,
                                 int32_t (&sums)[2][4]) const {
    // Loading a few spans before using any hides their latency.
    constexpr int kSpan = kQuad * sizeof(Words), kAhead = 4;
    int64_t depth = job.input.depth;
    const char *weights = tile.expert->weights +
                          (right * job.paddedColumns + ownChannel()) * depth;
    const char *plane = static_cast<const char *>(job.input.data) +
                        left * job.input.rows * depth;
    const char *sources[4] = {weights, weights + kHalf * depth,
                              plane + sourceRow(lane / kQuad) * depth,
                              plane + sourceRow(kHalf + lane / kQuad) * depth};
    QRT_ROLLED
    for (int64_t start = 0; start < depth; start += kAhead * kSpan) {
      Words loaded[kAhead][4];
      QRT_UNROLLED
      for (int i = 0; i < kAhead * 4; ++i) {
        int64_t k = start + i / 4 * kSpan + lane % kQuad * sizeof(Words);
        loaded[i / 4][i % 4] =
            k < depth ? loadVector<Words>(sources[i % 4] + k) : Words{};
      }
      QRT_UNROLLED
      for (int i = 0; i < kAhead * 4; ++i) {
        const auto &[low, high, first, second] = loaded[i / 4];
        int word = i % 4 / 2 * 2;
        const Words &x = i % 2 ? second : first;
        multiplyBytes(sums[i % 2],
                      {low[word], high[word], low[word + 1], high[word + 1]},
                      x[word], x[word + 1]);
      }
    }
  }

  QRT_DEVICE void store(int64_t row, int64_t channel, float value) const {
    const Expert &expert = *tile.expert;
    if (expert.terms.bias)
      value += expert.terms.bias[channel];
    job.output[row * job.columns + channel] =
        clampReal(value, expert.clampMin, expert.clampMax);
  }

  const DenseExpertsJob &job;
  int lane;
  ExpertTile tile;
  int64_t firstChannel;
};
} // namespace

QRT_KERNEL(kThreads, 3)
integerExpertsKernel(QRT_PARAMETER DenseExpertsJob job) {
  beginKernel();
  if (Warp warp(job); warp.hasWork())
    warp.multiplyIntegers();
}

QRT_KERNEL(kThreads, 3) floatExpertsKernel(QRT_PARAMETER DenseExpertsJob job) {
  beginKernel();
  if (Warp warp(job); warp.hasWork())
    warp.multiplyFloats();
}

qrt_status qrt::cuda::multiplyDenseExperts(Context &context,
                                           const DenseExpertsJob &job) {
  const Routing &routing = job.routing;
  return launch(context,
                job.inputPlanes ? integerExpertsKernel : floatExpertsKernel,
                {{routing.tileCount * divideCeil(job.columns, kBlockChannels),
                  divideCeil(routing.tileRows, kWarpRows), 1},
                 kThreads},
                job);
}

//===- PackedInput.cu - Activations in the order of a packed matrix -------===//

#include "CUDA/Kernels/Experts.h"
#include "CUDA/Kernels/PackedDecode.h"

using namespace qrt;
using namespace qrt::cuda;

static constexpr int kThreads = 512;
/// Rounding cannot take a value below 2^15 out of f16.
static constexpr int kInputExponent = 14;

/// The bits of the largest magnitude in a row of f32 or bf16.
template <typename T>
static QRT_DEVICE uint32_t findLargest(const T *row, int depth) {
  // Loading a few before comparing any hides their latency.
  constexpr int kAhead = 4, kStride = kThreads * kQuad;
  uint32_t largest = 0;
  for (int64_t start = threadIdx.x * kQuad; start < depth;
       start += kAhead * kStride) {
    Words quads[kAhead];
    QRT_UNROLLED
    for (int q = 0; q < kAhead; ++q)
      quads[q] = loadBitsAs<T>(row, start + q * kStride,
                               quadSize(start + q * kStride, depth));
    QRT_UNROLLED
    for (int i = 0; i < kAhead * kQuad; ++i)
      largest = greater<uint32_t>(largest, quads[i / kQuad][i % kQuad]
                                                   << (32 - 8 * sizeof(T)) &
                                               INT32_MAX);
  }
  return maxOverBlock(largest);
}

/// The blocks along y share row x, and each finds its scale.
template <typename T>
QRT_KERNEL(kThreads, 2)
stageInputKernel(QRT_PARAMETER InputJob job) {
  beginKernel();
  int64_t slot = job.slots ? job.slots[blockIdx.x] : int64_t(blockIdx.x);
  if (slot < 0)
    return;
  PackedMatrix matrix = job.matrix;
  if (job.slots)
    matrix = job.loads[job.choices[blockIdx.x]].expert->matrix;
  const T *row =
      static_cast<const T *>(job.input) + int64_t(blockIdx.x) * matrix.depth;
  float factor = 1;
  if (sizeof(T) > 1 && job.rowScales) {
    float scale = rangeScale(findLargest(row, matrix.depth), kInputExponent);
    factor = invertPowerOfTwo(scale);
    if (threadIdx.x == 0 && blockIdx.y == 0)
      job.rowScales[blockIdx.x] = scale;
  }

  uint16_t *staged = static_cast<uint16_t *>(job.staged) + slot * job.stride;
  for (int64_t position = (blockIdx.y * kThreads + threadIdx.x) * kQuad;
       position < job.stride; position += gridDim.y * kThreads * kQuad) {
    Words bits;
    if (matrix.columns && position < matrix.stagedDepth) {
      auto columns =
          loadVector<Vector<int32_t, kQuad>>(matrix.columns + position);
      QRT_UNROLLED
      for (int i = 0; i < kQuad; ++i)
        bits[i] = columns[i] < 0 ? 0 : row[columns[i]];
    } else {
      bits = loadBitsAs<T>(row, position, quadSize(position, matrix.depth));
    }
    Floats reals;
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i)
      reals[i] = sizeof(T) == 1 ? float(int8_t(bits[i]))
                                : widenFloat(bits[i], job.dtype) * factor;
    uint32_t pairs[2] = {packHalves(reals[0], reals[1]),
                         packHalves(reals[2], reals[3])};
    storeWords(staged + position, pairs);
  }
}

qrt_status qrt::cuda::stageInput(Context &context, const InputJob &job) {
  void (*kernel)(InputJob) = stageInputKernel<uint32_t>;
  if (job.dtype != QRT_F32)
    kernel = job.dtype == QRT_I8 ? stageInputKernel<uint8_t>
                                 : stageInputKernel<uint16_t>;
  int64_t slices = std::min(divideCeil(job.stride, kThreads * kQuad),
                            context.multiprocessors / job.rows);
  return launch(
      context, kernel,
      {{job.rows, std::max<int64_t>(slices, 1), 1}, kThreads, kReductionBytes},
      job);
}

//===- Convert.cu - Element-wise conversions ------------------------------===//

#include "CUDA/Kernels/Convert.h"
#include "CUDA/Kernels/Strips.h"
#include "Common/CallChecks.h"

using namespace qrt;
using namespace qrt::cuda;

namespace {
template <typename Rule>
struct Conversion {
  const void *input;
  void *output;
  int64_t count;
  Rule rule;
};

struct RowQuantization {
  const float *input;
  void *output;
  float *scales;
  int64_t width;
};

struct ColumnQuantization {
  const void *weight;
  qrt_dtype dtype;
  void *codes;
  float *scales;
  int64_t depth, width;
};
} // namespace

static constexpr uint32_t kInfinity = 0x7f800000, kNaN = 0x7fc00000;
/// A block of quantizeColumnsKernel: quads of columns, by rows at a time.
static constexpr int kStripQuads = 8, kStripRows = kItemThreads / kStripQuads;

QRT_ITEM_KERNEL quantizeKernel(QRT_PARAMETER Conversion<Encoder> p) {
  beginKernel();
  int64_t first = itemIndex() * kQuad;
  if (first >= p.count)
    return;
  int count = quadSize(first, p.count);
  Floats reals = loadReals(p.input, QRT_F32, first, count);
  storeBits(p.output, p.rule.bytes, first, count, encode(reals, p.rule));
}

QRT_ITEM_KERNEL dequantizeKernel(QRT_PARAMETER Conversion<Decoder> p) {
  beginKernel();
  int64_t first = itemIndex() * kQuad;
  if (first >= p.count)
    return;
  int count = quadSize(first, p.count);
  Words bits = loadBits(p.input, p.rule.bytes, first, count);
  QRT_UNROLLED
  for (int i = 0; i < kQuad; ++i)
    bits[i] = bitsOf(decodeReal(bits[i], p.rule));
  storeBitsAs<uint32_t>(p.output, first, count, bits);
}

QRT_ITEM_KERNEL
lookupKernel(QRT_PARAMETER Conversion<const uint8_t *> p) {
  beginKernel();
  int64_t first = itemIndex() * kQuad;
  if (first >= p.count)
    return;
  int count = quadSize(first, p.count);
  Words bits = loadBitsAs<uint8_t>(p.input, first, count);
  QRT_UNROLLED
  for (int i = 0; i < kQuad; ++i)
    bits[i] = p.rule[bits[i]];
  storeBitsAs<uint8_t>(p.output, first, count, bits);
}

/// A block for each row.
QRT_ITEM_KERNEL quantizeRowsKernel(QRT_PARAMETER RowQuantization p) {
  constexpr float kSmallestScale = 0x1p-100f;
  beginKernel();
  int64_t row = blockIdx.x * p.width, stride = kItemThreads * kQuad;

  // Magnitudes order like their bits, with NaN above infinity.
  uint32_t largest = 0;
  for (int64_t k = threadIdx.x * kQuad; k < p.width; k += stride) {
    Words bits = loadBitsAs<uint32_t>(p.input, row + k, quadSize(k, p.width));
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i)
      largest = greater<uint32_t>(largest, bits[i] & INT32_MAX);
  }
  largest = maxOverBlock(largest);
  float scale = largest >= kInfinity
                    ? floatOf(kNaN)
                    : greater(floatOf(largest) / 127, kSmallestScale);
  if (threadIdx.x == 0)
    p.scales[blockIdx.x] = scale;

  Encoder encoder = {1, 0, scale, 1 / scale, -127, 127, 0};
  for (int64_t k = threadIdx.x * kQuad; k < p.width; k += stride) {
    int count = quadSize(k, p.width);
    Floats reals = loadReals(p.input, QRT_F32, row + k, count);
    storeBitsAs<uint8_t>(p.output, row + k, count, encode(reals, encoder));
  }
}

/// A block for each strip of columns.
QRT_ITEM_KERNEL quantizeColumnsKernel(QRT_PARAMETER ColumnQuantization p) {
  beginKernel();
  int quad = threadIdx.x % kStripQuads, firstRow = threadIdx.x / kStripQuads;
  int64_t column = (int64_t(blockIdx.x) * kStripQuads + quad) * kQuad;
  int count = quadSize(column, p.width);
  int64_t depth = count > 0 ? p.depth : 0;

  Words largest = {};
  for (int64_t k = firstRow; k < depth; k += kStripRows) {
    Floats reals = loadReals(p.weight, p.dtype, k * p.width + column, count);
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i)
      largest[i] = greater<uint32_t>(largest[i], bitsOf(reals[i]) & INT32_MAX);
  }
  auto *byThread = reinterpret_cast<Words *>(sharedMemory());
  byThread[threadIdx.x] = largest;
  syncBlock();
  for (int row = 0; row < kStripRows; ++row) {
    Words other = byThread[row * kStripQuads + quad];
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i)
      largest[i] = greater(largest[i], other[i]);
  }

  Floats factors;
  QRT_UNROLLED
  for (int i = 0; i < kQuad; ++i) {
    float scale = largest[i] >= kInfinity
                      ? floatOf(kNaN)
                      : greater(floatOf(largest[i]), kSmallestWeightScale);
    factors[i] = 127 / scale;
    if (firstRow == 0 && i < count)
      p.scales[column + i] = scale;
  }
  for (int64_t k = firstRow; k < depth; k += kStripRows) {
    int64_t index = k * p.width + column;
    Floats reals = loadReals(p.weight, p.dtype, index, count);
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i)
      reals[i] *= factors[i];
    storeBitsAs<uint8_t>(p.codes, index, count,
                         encode(reals, {1, 0, 1, 1, -127, 127, 0}));
  }
}

template <typename Rule>
static qrt_status convert(Context &context, void (*kernel)(Conversion<Rule>),
                          const Conversion<Rule> &conversion) {
  return launch(context, kernel, itemShape(divideCeil(conversion.count, kQuad)),
                conversion);
}

qrt_status qrt::cuda::quantize(Context &context, const float *input,
                               void *output, int64_t count,
                               const Encoder &encoder) {
  return convert(context, quantizeKernel, {input, output, count, encoder});
}

qrt_status qrt::cuda::dequantize(Context &context, const void *input,
                                 float *output, int64_t count,
                                 const Decoder &decoder) {
  return convert(context, dequantizeKernel, {input, output, count, decoder});
}

qrt_status qrt::cuda::lookup(Context &context, const void *input,
                             const uint8_t *table, void *output,
                             int64_t count) {
  return convert(context, lookupKernel, {input, output, count, table});
}

qrt_status qrt::cuda::quantizeRows(Context &context, const float *input,
                                   void *output, float *scales, int64_t rows,
                                   int64_t width) {
  return launch(context, quantizeRowsKernel,
                {{rows, 1, 1}, kItemThreads, kReductionBytes},
                {input, output, scales, width});
}

qrt_status qrt::cuda::quantizeColumns(Context &context,
                                      const qrt_tensor &weight, void *codes,
                                      float *scales) {
  int64_t depth = weight.shape[0], width = weight.shape[1];
  return launch(context, quantizeColumnsKernel,
                {{divideCeil(width, kStripQuads * kQuad), 1, 1},
                 kItemThreads,
                 kItemThreads * sizeof(Words)},
                {weight.data, weight.dtype, codes, scales, depth, width});
}

const void *qrt::cuda::sampleKernel() { return kernelHandle(lookupKernel); }

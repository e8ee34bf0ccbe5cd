//===- Convert.cu - Element-wise conversions ------------------------------===//

#include "CUDA/Kernels/Convert.h"
#include "CUDA/Kernels/Quads.h"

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
} // namespace

QRT_ITEM_KERNEL quantizeKernel(QRT_PARAMETER Conversion<Encoder> p) {
  beginKernel();
  int64_t first = itemIndex() * kQuad;
  if (first >= p.count)
    return;
  int count = quadSize(first, p.count);
  Floats reals = loadReals(p.input, QRT_F32, {}, first, count);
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
    bits[i] = bitsOf(float(center(bits[i], p.rule)) * p.rule.scale);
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
  constexpr uint32_t kInfinity = 0x7f800000, kNaN = 0x7fc00000;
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
    Floats reals = loadReals(p.input, QRT_F32, {}, row + k, count);
    storeBitsAs<uint8_t>(p.output, row + k, count, encode(reals, encoder));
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

const void *qrt::cuda::sampleKernel() { return kernelHandle(lookupKernel); }

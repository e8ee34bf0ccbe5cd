//===- Convert.cpp - Element-wise conversion calls ------------------------===//

#include "CPU/Operators.h"
#include "Common/Floats.h"

using namespace qrt;
using namespace qrt::cpu;

static constexpr double kCyclesPerElement = 0.2;
static constexpr int64_t kColumnBlock = 256;

/// Calls body(first, count) on pieces that start at whole cache lines.
template <typename Body>
static qrt_status runElements(const Context &context, int64_t size, Body body) {
  auto runLines = [&](Range lines) {
    int64_t first = lines.begin * kCacheLine;
    body(first, std::min(lines.end * kCacheLine, size) - first);
  };
  context.runRanges(divideCeil(size, kCacheLine),
                    kCacheLine * kCyclesPerElement, runLines);
  return QRT_OK;
}

qrt_status cpu::quantize(Context &context, const float *input, char *output,
                         int64_t size, const Encoder &encoder) {
  return runElements(context, size, [&](int64_t first, int64_t count) {
    context.kernels().quantize(input + first, output + first * encoder.bytes,
                               count, encoder);
  });
}

qrt_status cpu::dequantize(Context &context, const char *input, float *output,
                           int64_t size, const Decoder &decoder) {
  return runElements(context, size, [&](int64_t first, int64_t count) {
    context.kernels().dequantize(input + first * decoder.bytes, output + first,
                                 count, decoder);
  });
}

qrt_status cpu::quantizeRows(Context &context, const float *input, char *output,
                             float *scales, int64_t rows, int64_t width) {
  // Each row is read twice, the second time from the L1 cache.
  constexpr int64_t kCachedFloats = 2048;
  int64_t together = divideCeil(kCachedFloats, width + 1);
  context.runRanges(rows, 2 * width * kCyclesPerElement, [&](Range part) {
    for (int64_t row = part.begin; row < part.end; row += together)
      context.kernels().quantizeRows(input + row * width,
                                     std::min(together, part.end - row), width,
                                     output + row * width, width, scales + row);
  });
  return QRT_OK;
}

/// Quantizes up to kColumnBlock `columns` of `weight`.
static void quantizeBlock(const Kernels &kernels, const qrt_tensor &weight,
                          Range columns, char *codes, float *scales) {
  int64_t depth = weight.shape[0], width = weight.shape[1],
          count = columns.size();
  float row[kColumnBlock], factors[kColumnBlock];
  // Magnitudes order like their bits, with NaN above infinity.
  int32_t largest[kColumnBlock] = {};
  for (int64_t k = 0; k < depth; ++k) {
    readFloats(weight, k * width + columns.begin, count, row);
    for (int64_t n = 0; n < count; ++n)
      largest[n] =
          std::max(largest[n], int32_t(bitsOfFloat(row[n]) & INT32_MAX));
  }
  for (int64_t n = 0; n < count; ++n) {
    float scale = std::max(floatOfBits(largest[n]), kSmallestWeightScale);
    scales[columns.begin + n] =
        __builtin_isfinite(scale) ? scale : __builtin_nanf("");
    factors[n] = 127 / scale;
  }
  for (int64_t k = 0; k < depth; ++k) {
    readFloats(weight, k * width + columns.begin, count, row);
    for (int64_t n = 0; n < count; ++n)
      row[n] *= factors[n];
    kernels.quantize(row, codes + k * width + columns.begin, count,
                     {1, 0, 1, 1, -127, 127, 0});
  }
}

qrt_status cpu::quantizeColumns(Context &context, const qrt_tensor &weight,
                                char *codes, float *scales) {
  int64_t width = weight.shape[1];
  // Each column is read twice.
  double cycles = 2 * weight.shape[0] * kColumnBlock * kCyclesPerElement;
  context.runRanges(divideCeil(width, kColumnBlock), cycles, [&](Range blocks) {
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      int64_t first = block * kColumnBlock;
      quantizeBlock(context.kernels(), weight,
                    {first, std::min(first + kColumnBlock, width)}, codes,
                    scales);
    }
  });
  return QRT_OK;
}

qrt_status cpu::lookup(Context &context, const char *input,
                       const uint8_t *table, char *output, int64_t size) {
  return runElements(context, size, [&](int64_t first, int64_t count) {
    context.kernels().lookup(input + first, output + first, count,
                             reinterpret_cast<const char *>(table));
  });
}

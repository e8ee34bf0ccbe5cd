//===- Convert.cpp - Element-wise conversion calls ------------------------===//

#include "CPU/Context.h"
#include "Common/CallChecks.h"
#include "Common/Floats.h"

using namespace qrt;
using namespace qrt::cpu;

static constexpr double kCyclesPerElement = 0.2;
static constexpr int64_t kColumnBlock = 256;

/// Calls body(first, count) on pieces that start at whole cache lines.
template <typename Body>
static void runElements(const Context &context, int64_t count, Body body) {
  context.runRanges(divideCeil(count, kCacheLine),
                    kCacheLine * kCyclesPerElement, [&](Range lines) {
                      int64_t first = lines.begin * kCacheLine;
                      body(first,
                           std::min(lines.end * kCacheLine, count) - first);
                    });
}

qrt_status qrt_cpu_quantize(qrt_context *handle, const qrt_convert_desc *given,
                            const qrt_tensor *input, const qrt_tensor *output) {
  QRT_TRY(checkContext(handle, kCpuRuntime));
  Context &context = unwrap(handle);
  Checker check(context, "quantize");
  qrt_convert_desc desc;
  QRT_TRY(check.read(given, desc));
  QRT_TRY(checkQuantize(check, desc, input, output));

  Encoder encoder = makeEncoder(desc.encoding, desc.rounding);
  runElements(context, countElements(*input),
              [&](int64_t first, int64_t count) {
                context.kernels().quantize(
                    static_cast<const float *>(input->data) + first,
                    static_cast<char *>(output->data) + first * encoder.bytes,
                    count, encoder);
              });
  return QRT_OK;
}

qrt_status qrt_cpu_dequantize(qrt_context *handle,
                              const qrt_convert_desc *given,
                              const qrt_tensor *input,
                              const qrt_tensor *output) {
  QRT_TRY(checkContext(handle, kCpuRuntime));
  Context &context = unwrap(handle);
  Checker check(context, "dequantize");
  qrt_convert_desc desc;
  QRT_TRY(check.read(given, desc));
  QRT_TRY(checkDequantize(check, desc, input, output));

  Decoder decoder = makeDecoder(desc.encoding);
  runElements(
      context, countElements(*input), [&](int64_t first, int64_t count) {
        context.kernels().dequantize(
            static_cast<const char *>(input->data) + first * decoder.bytes,
            static_cast<float *>(output->data) + first, count, decoder);
      });
  return QRT_OK;
}

qrt_status qrt_cpu_quantize_rows(qrt_context *handle, const qrt_tensor *input,
                                 const qrt_tensor *output,
                                 const qrt_tensor *rowScales) {
  QRT_TRY(checkContext(handle, kCpuRuntime));
  Context &context = unwrap(handle);
  Checker check(context, "quantize_rows");
  QRT_TRY(checkQuantizeRows(check, input, output, rowScales));
  int64_t width = input->shape[input->rank - 1];

  const auto *values = static_cast<const float *>(input->data);
  auto *bytes = static_cast<char *>(output->data);
  auto *scales = static_cast<float *>(rowScales->data);
  // Each row is read twice.
  context.runRanges(countElements(*rowScales), 2 * width * kCyclesPerElement,
                    [&](Range rows) {
                      for (int64_t row = rows.begin; row < rows.end; ++row)
                        scales[row] = context.kernels().quantizeRow(
                            values + row * width, bytes + row * width, width);
                    });
  return QRT_OK;
}

/// Quantizes up to kColumnBlock `columns` of `weight`.
static void quantizeColumns(const Kernels &kernels, const qrt_tensor &weight,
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

qrt_status qrt_cpu_weight_quantize(qrt_context *handle,
                                   const qrt_weight_quantize_desc *desc,
                                   const qrt_tensor *weight,
                                   const qrt_tensor *codes,
                                   const qrt_tensor *scales) {
  QRT_TRY(checkContext(handle, kCpuRuntime));
  Context &context = unwrap(handle);
  Checker check(context, "weight_quantize");
  QRT_TRY(checkWeightQuantize(check, desc, weight, codes, scales));

  int64_t width = weight->shape[1];
  // Each column is read twice.
  context.runRanges(
      divideCeil(width, kColumnBlock),
      2 * weight->shape[0] * kColumnBlock * kCyclesPerElement,
      [&](Range blocks) {
        for (int64_t block = blocks.begin; block < blocks.end; ++block)
          quantizeColumns(context.kernels(), *weight,
                          {block * kColumnBlock,
                           std::min((block + 1) * kColumnBlock, width)},
                          static_cast<char *>(codes->data),
                          static_cast<float *>(scales->data));
      });
  return QRT_OK;
}

qrt_status qrt_cpu_lookup(qrt_context *handle, const qrt_tensor *input,
                          const qrt_tensor *table, const qrt_tensor *output) {
  QRT_TRY(checkContext(handle, kCpuRuntime));
  Context &context = unwrap(handle);
  Checker check(context, "lookup");
  QRT_TRY(checkLookup(check, input, table, output));

  runElements(
      context, countElements(*input), [&](int64_t first, int64_t count) {
        context.kernels().lookup(static_cast<const char *>(input->data) + first,
                                 static_cast<char *>(output->data) + first,
                                 count, static_cast<const char *>(table->data));
      });
  return QRT_OK;
}

//===- Convert.cpp - Element-wise conversion calls ------------------------===//

#include "CPU/Context.h"
#include "Common/CallChecks.h"

using namespace qrt;
using namespace qrt::cpu;

static constexpr double kCyclesPerElement = 0.2;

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
  if (!handle)
    return QRT_INVALID_ARGUMENT;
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
  if (!handle)
    return QRT_INVALID_ARGUMENT;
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
  if (!handle)
    return QRT_INVALID_ARGUMENT;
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

qrt_status qrt_cpu_lookup(qrt_context *handle, const qrt_tensor *input,
                          const qrt_tensor *table, const qrt_tensor *output) {
  if (!handle)
    return QRT_INVALID_ARGUMENT;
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

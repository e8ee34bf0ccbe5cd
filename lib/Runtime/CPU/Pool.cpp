//===- Pool.cpp - Pooling calls -------------------------------------------===//

#include "CPU/Context.h"
#include "Common/CallChecks.h"

using namespace qrt;
using namespace qrt::cpu;

static constexpr double kBytesPerCycle = 32;

/// Points `row` at the rows of the image that output row `index` reads.
static void placeRow(const Geometry &geometry, const char *input, int64_t index,
                     PoolRow &row) {
  const Axis &y = geometry.y;
  int64_t top = index % y.output * y.stride - y.padBefore;
  int64_t firstTap = divideCeil(std::max<int64_t>(-top, 0), y.dilation);
  int64_t endTap = std::min(y.kernel, divideCeil(y.input - top, y.dilation));
  row.rowCount = std::max<int64_t>(endTap - firstTap, 0);
  if (row.rowCount == 0)
    return;
  int64_t rowBytes =
      geometry.x.input * geometry.channels * elementBytes(row.inputType);
  row.input =
      input +
      (index / y.output * y.input + top + firstTap * y.dilation) * rowBytes;
  row.rowStride = row.rowCount > 1 ? y.dilation * rowBytes : 0;
}

/// `row` brings the output type and whatever else only `kernel` needs.
static qrt_status pool(const Context &context, const Checker &check,
                       const qrt_pool2d_desc &desc, const qrt_tensor *input,
                       const qrt_tensor *output,
                       void (*kernel)(const PoolRow &), PoolRow row) {
  Geometry geometry;
  QRT_TRY(checkPool(check, desc, input, output, row.outputType, geometry));
  const Axis &y = geometry.y, &x = geometry.x;
  if (countElements(*output) == 0)
    return QRT_OK;

  row.x = {x.input, x.output, x.kernel, x.stride, x.dilation, x.padBefore};
  row.channels = geometry.channels;
  row.inputType = input->dtype;
  int64_t rowElements = x.output * geometry.channels;
  double bytesRead =
      double(rowElements) * y.kernel * x.kernel * elementBytes(input->dtype);
  context.runRanges(
      geometry.batch * y.output, bytesRead / kBytesPerCycle, [&](Range rows) {
        PoolRow placed = row;
        for (int64_t index = rows.begin; index < rows.end; ++index) {
          placeRow(geometry, static_cast<const char *>(input->data), index,
                   placed);
          placed.output = static_cast<char *>(output->data) +
                          index * rowElements * elementBytes(output->dtype);
          kernel(placed);
        }
      });
  return QRT_OK;
}

qrt_status qrt_cpu_max_pool2d(qrt_context *handle, const qrt_pool2d_desc *given,
                              const qrt_tensor *input,
                              const qrt_tensor *output) {
  QRT_TRY(checkContext(handle, kCpuRuntime));
  Context &context = unwrap(handle);
  Checker check(context, "max_pool2d");
  qrt_pool2d_desc desc;
  QRT_TRY(check.read(given, desc));
  QRT_TRY(check.encoding("input", desc.input));
  PoolRow row = {};
  row.outputType = desc.input.dtype;
  return pool(context, check, desc, input, output, context.kernels().maxPool,
              row);
}

qrt_status qrt_cpu_avg_pool2d(qrt_context *handle, const qrt_pool2d_desc *given,
                              const qrt_tensor *input,
                              const qrt_tensor *output) {
  QRT_TRY(checkContext(handle, kCpuRuntime));
  Context &context = unwrap(handle);
  Checker check(context, "avg_pool2d");
  qrt_pool2d_desc desc;
  QRT_TRY(check.read(given, desc));
  QRT_TRY(checkAverage(check, desc));
  PoolRow row = {};
  row.decoder = makeDecoder(desc.input);
  row.divisor = desc.divisor;
  row.outputType = desc.output.dtype;
  row.encoder = makeEncoder(desc.output, desc.rounding);
  return pool(context, check, desc, input, output,
              context.kernels().averagePool, row);
}

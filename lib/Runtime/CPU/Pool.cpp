//===- Pool.cpp - Pooling calls -------------------------------------------===//

#include "CPU/Operators.h"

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

qrt_status cpu::runPooling(Context &context, const Pooling &pooling) {
  const qrt_pool2d_desc &desc = pooling.desc;
  const Geometry &geometry = pooling.geometry;
  const Axis &y = geometry.y, &x = geometry.x;
  if (countElements(*pooling.output) == 0)
    return QRT_OK;

  PoolRow row = {};
  row.x = {x.input, x.output, x.kernel, x.stride, x.dilation, x.padBefore};
  row.channels = geometry.channels;
  row.inputType = desc.input.dtype;
  row.decoder = makeDecoder(desc.input);
  row.divisor = desc.divisor;
  row.outputType = desc.output.dtype;
  row.encoder = makeEncoder(desc.output, desc.rounding);
  const Kernels &kernels = context.kernels();
  auto kernel = pooling.isAverage ? kernels.averagePool : kernels.maxPool;
  int64_t rowElements = x.output * geometry.channels;
  int64_t rowBytes = rowElements * elementBytes(row.outputType);
  double bytesRead =
      double(rowElements) * y.kernel * x.kernel * elementBytes(row.inputType);
  context.runRanges(
      geometry.batch * y.output, bytesRead / kBytesPerCycle, [&](Range rows) {
        PoolRow placed = row;
        for (int64_t index = rows.begin; index < rows.end; ++index) {
          placeRow(geometry, dataOf(pooling.input), index, placed);
          placed.output = dataOf(pooling.output) + index * rowBytes;
          kernel(placed);
        }
      });
  return QRT_OK;
}

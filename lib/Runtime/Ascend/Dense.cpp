//===- Dense.cpp - Integer linear layers and convolutions -----------------===//

#include "Ascend/Layer.h"
#include "Common/WeightSums.h"

#include <cinttypes>

using namespace qrt;
using namespace qrt::ascend;

using Kind = LayerSpec::Kind;

static constexpr int kLargestStride = 63, kLargestDilation = 255;
static constexpr int64_t kLargestConvExtent = 999999;

//===----------------------------------------------------------------------===//
// Preparing
//===----------------------------------------------------------------------===//

qrt_status ascend::requireInput(Context &context, const LayerSpec &spec,
                                qrt_dtype dtype) {
  if (spec.input.dtype == dtype)
    return QRT_OK;
  return context.refuse(QRT_UNSUPPORTED,
                        "Ascend needs an %s input here, but got %s",
                        typeName(dtype), typeName(spec.input.dtype));
}

namespace {
/// The checked arguments of a prepare call.
struct Constants : DenseSource {
  int at(int64_t index) const {
    return weight->dtype == QRT_I8 ? dataOf<int8_t>(weight)[index]
                                   : dataOf<int16_t>(weight)[index];
  }
  /// Term number `copy` of the i8 values that add up to a weight.
  int8_t term(int64_t index, int64_t copy) const {
    int value = at(index), used = int(copy);
    return value < 0 ? std::clamp(value - used * INT8_MIN, INT8_MIN, 0)
                     : std::clamp(value - used * INT8_MAX, 0, INT8_MAX);
  }
};
} // namespace

/// Fills `host` with the ColumnSums, and sets `copies` and `sumType`.
static qrt_status sumColumns(Context &context, const Constants &constants,
                             Layer &layer, Buffer &host) {
  QRT_TRY(host.reserve(context, layer.columns() * sizeof(ColumnSums)));
  int64_t count =
      countElements(*constants.weight) / std::max<int64_t>(layer.columns(), 1);
  for (int64_t column = 0; column < layer.columns(); ++column) {
    for (int64_t index = column * count; index < (column + 1) * count; ++index)
      while (constants.term(index, layer.copies) != 0)
        ++layer.copies;
    // With inputs of up to 256, the bound also holds for every part of a sum,
    // with or without the correction.
    ColumnSums &sums = host.data<ColumnSums>()[column];
    sums = sumColumn(constants, column, layer.spec.input.zero_point, 256);
    if (sums.bound > INT32_MAX)
      layer.sumType = Type::I64;
  }
  return QRT_OK;
}

/// One unit of CANN's result is unit(column) units of the sum.
template <typename Unit>
static qrt_status uploadTerms(Context &context, const Constants &constants,
                              Layer &layer, Unit unit) {
  const float *scales = dataOf<float>(constants.scales);
  auto multiplier = [&](int64_t n) {
    return layer.spec.input.scale * scales[n] * unit(n);
  };
  QRT_TRY(uploadValues<float>(context, layer.multipliers, layer.columns(),
                              multiplier));
  return layer.bias.upload(context, constants.floatBias());
}

/// Where the tile of these columns and input channels starts.
static int64_t tileOffset(const Layer &layer, Range columns, Range channels) {
  return columns.begin * layer.depth + columns.size() * channels.begin;
}

static qrt_status uploadLinear(Context &context, const Constants &constants,
                               Layer &layer) {
  Buffer host;
  QRT_TRY(sumColumns(context, constants, layer, host));
  const auto *sums = host.data<ColumnSums>();
  int64_t width = layer.spec.inputChannels;
  layer.depth = layer.copies * width;
  auto fill = [&](int8_t *tiles) {
    forEachTile(layer.columns(), kTileExtent, [&](Range columns) {
      forEachTile(layer.depth, kTileExtent, [&](Range channels) {
        int8_t *next = tiles + tileOffset(layer, columns, channels);
        for (int64_t n = columns.begin; n < columns.end; ++n)
          for (int64_t k = channels.begin; k < channels.end; ++k)
            *next++ = k < width
                          ? constants.term(n * width + k, 0)
                          : constants.term(n * width + k % width, k / width);
      });
    });
  };
  QRT_TRY(uploadFilled<int8_t>(context, layer.weights,
                               layer.columns() * layer.depth, fill));

  auto correction = [&](int64_t n) { return sums[n].correction; };
  if (std::any_of(sums, sums + layer.columns(),
                  [](ColumnSums sum) { return sum.correction != 0; }))
    QRT_TRY(layer.sumType == Type::I32
                ? uploadValues<int32_t>(context, layer.corrections,
                                        layer.columns(), correction)
                : uploadValues<int64_t>(context, layer.corrections,
                                        layer.columns(), correction));
  return uploadTerms(context, constants, layer, [](int64_t) { return 1.f; });
}

static qrt_status checkConvExtents(Context &context, Extents extents) {
  int64_t largest = std::max(extents);
  if (largest <= kLargestConvExtent)
    return QRT_OK;
  return context.refuse(QRT_UNSUPPORTED,
                        "Ascend convolves extents of up to %" PRId64
                        ", but got %" PRId64,
                        kLargestConvExtent, largest);
}

static qrt_status checkConvLimits(Context &context, const Layer &layer) {
  const qrt_window &window = layer.spec.window;
  if (layer.spec.groups != 1)
    return context.refuse(QRT_UNSUPPORTED,
                          "Ascend convolves one group, but got %d",
                          layer.spec.groups);
  if (std::max(window.stride[0], window.stride[1]) > kLargestStride ||
      std::max(window.dilation[0], window.dilation[1]) > kLargestDilation)
    return context.refuse(
        QRT_UNSUPPORTED, "Ascend takes strides up to %d and dilations up to %d",
        kLargestStride, kLargestDilation);
  if (layer.sumType != Type::I32)
    return context.refuse(QRT_UNSUPPORTED,
                          "Ascend convolves in int32, which might overflow");
  return checkConvExtents(context, {layer.columns(), layer.depth,
                                    window.kernel[0], window.kernel[1]});
}

static qrt_status uploadConv2d(Context &context, const Constants &constants,
                               Layer &layer) {
  Buffer host;
  QRT_TRY(sumColumns(context, constants, layer, host));
  const auto *sums = host.data<ColumnSums>();
  int64_t width = layer.spec.inputChannels;
  // CANN takes no empty tensor, so no channel becomes one of zero weights.
  layer.depth = std::max<int64_t>(layer.copies * width, 1);
  QRT_TRY(checkConvLimits(context, layer));

  int64_t taps = constants.weight->shape[1] * constants.weight->shape[2];
  auto fill = [&](int8_t *next) {
    for (int64_t n = 0; n < layer.columns(); ++n)
      for (int64_t c = 0; c < layer.copies * width; ++c)
        for (int64_t tap = 0; tap < taps; ++tap)
          *next++ =
              constants.term((n * taps + tap) * width + c % width, c / width);
  };
  QRT_TRY(uploadFilled<int8_t>(
      context, layer.weights,
      saturatingProduct({layer.columns(), layer.depth, taps}), fill));

  auto unit = [&](int64_t n) { return float(halfUnit(double(sums[n].bound))); };
  QRT_TRY(uploadValues<float>(context, layer.scales, layer.columns(),
                              [&](int64_t n) { return 1 / unit(n); }));
  QRT_TRY(uploadValues<float>(
      context, layer.corrections, layer.columns(),
      [&](int64_t n) { return float(sums[n].correction) / unit(n); }));
  return uploadTerms(context, constants, layer, unit);
}

qrt_status Layer::prepare(Context &context, const DenseSource &source) {
  QRT_TRY(requireInput(context, spec, QRT_I8));
  if (spec.kind == Kind::Conv2d) {
    QRT_TRY(context.require(cann().quantConvolution));
    return uploadConv2d(context, {source}, *this);
  }
  if (!cann().quantMatmulV4.plan)
    QRT_TRY(context.require(cann().quantMatmulV5));
  return uploadLinear(context, {source}, *this);
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

/// sums = x [m, k] times `weights` [n, k], plus the optional i32 bias.
static void queueProduct(Queue &queue, const View &x, const View &weights,
                         const View &bias, const View &sums) {
  View unit(queue.context.unitScale, Type::F32, {1}), none;
  constexpr bool kTransposesInput = false, kTransposesWeights = true;
  if (cann().quantMatmulV5.plan)
    queue.call(cann().quantMatmulV5, x, weights, none, unit, none, none, none,
               none, bias, kTransposesInput, kTransposesWeights,
               /*groupSize=*/0, sums);
  else
    queue.call(cann().quantMatmulV4, x, weights, unit, none, none, bias,
               kTransposesInput, kTransposesWeights, sums);
}

static void sumTiles(Queue &queue, const Layer &layer, View x,
                     const View &sums) {
  int64_t rows = x.shape[0], width = x.shape[1];
  if (layer.copies > 1) {
    View repeated = queue.temporary(Type::I8, {rows, layer.copies, width});
    queue.copy(repeated, x.reshape({rows, 1, width}));
    x = repeated.reshape({rows, layer.depth});
  }
  if (View corrections = layer.perColumn(layer.corrections, layer.sumType))
    queue.copy(sums, corrections);
  else
    queue.fill(sums, 0);
  View weights(layer.weights, Type::I8, {layer.columns(), layer.depth});
  forEachTile(layer.depth, kTileExtent, [&](Range channels) {
    Queue::Scope inputScope(queue);
    View part = queue.dense(x.slice(1, channels), Type::I8);
    forEachTile(layer.columns(), kTileExtent, [&](Range columns) {
      Queue::Scope scope(queue);
      View product = queue.temporary(Type::I32, {rows, columns.size()});
      queueProduct(queue, part,
                   weights.part(tileOffset(layer, columns, channels),
                                {columns.size(), channels.size()}),
                   View(), product);
      queue.add(sums.slice(1, columns), queue.dense(product, layer.sumType));
    });
  });
}

void ascend::queueLinear(Queue &queue, const Layer &layer,
                         const Operands &operands) {
  View sums = queue.temporaryLike(operands.output, layer.sumType);
  if (layer.isOneProduct()) {
    queueProduct(queue, operands.input,
                 View(layer.weights, Type::I8, {layer.columns(), layer.depth}),
                 layer.perColumn(layer.corrections, Type::I32), sums);
  } else {
    Queue::Scope scope(queue);
    sumTiles(queue, layer, operands.input, sums);
  }
  finishSums(queue, layer, sums, operands);
}

/// Writes the f16 `sums` [B, OH, OW, N], as a 3-D convolution of depth 1.
static void convolve(Queue &queue, const Layer &layer, const Geometry &geometry,
                     const qrt_tensor *input, const View &sums) {
  Queue::Scope scope(queue);
  const Axis &y = geometry.y, &x = geometry.x;
  int64_t batch = geometry.batch, width = geometry.channels;
  // CANN would pad with 0, and not with the zero point.
  View padded =
      queue.temporary(Type::I8, {batch, layer.depth, 1, y.padded, x.padded});
  View inside = padded.reshape({batch, layer.copies, width, y.padded, x.padded})
                    .slice(3, {y.padBefore, y.padBefore + y.input})
                    .slice(4, {x.padBefore, x.padBefore + x.input});
  if (inside.size() != padded.size())
    queue.fill(padded, layer.spec.input.zero_point);
  queue.copy(inside, View(input, {batch, 1, y.input, x.input, width})
                         .permute({0, 1, 4, 2, 3}));

  View weights(layer.weights, Type::I8,
               {layer.columns(), layer.depth, 1, y.kernel, x.kernel});
  View planes = queue.temporary(
      Type::F16, {batch, layer.columns(), 1, y.output, x.output});
  queue.call(cann().quantConvolution, padded.withFormat(Format::Ncdhw),
             weights.withFormat(Format::Ncdhw),
             layer.perColumn(layer.corrections, Type::F32),
             layer.perColumn(layer.scales, Type::F32), /*offset=*/nullptr,
             Extents{1, y.stride, x.stride}, /*padding=*/Extents{0, 0, 0},
             Extents{1, y.dilation, x.dilation}, /*transposed=*/false,
             /*outputPadding=*/nullptr, /*groups=*/1, /*offsetx=*/0,
             /*roundMode=*/nullptr, planes.withFormat(Format::Ncdhw));
  queue.copy(sums, planes.reshape({batch, layer.columns(), y.output, x.output})
                       .permute({0, 2, 3, 1}));
}

qrt_status Layer::runLinear(Context &context, const LayerCall &call) const {
  if (countElements(*call.output) == 0)
    return QRT_OK;
  Operands operands = makeOperands(call, call.geometry.batch);
  return Queue::run(context,
                    [&](Queue &queue) { queueLinear(queue, *this, operands); });
}

qrt_status Layer::runConv2d(Context &context, const LayerCall &call) const {
  if (countElements(*call.output) == 0)
    return QRT_OK;
  const Geometry &geometry = call.geometry;
  const Axis &y = geometry.y, &x = geometry.x;
  QRT_TRY(checkConvExtents(context, {geometry.batch, y.padded, x.padded}));
  int64_t pixels = geometry.outputPixels();
  Operands operands = makeOperands(
      {nullptr, nullptr, nullptr, call.residual, call.output, spec}, pixels);
  return Queue::run(context, [&](Queue &queue) {
    View sums = queue.temporary(
        Type::F16, {geometry.batch, y.output, x.output, columns()});
    convolve(queue, *this, geometry, call.input, sums);
    finishSums(queue, *this, sums.reshape({pixels, columns()}), operands);
  });
}

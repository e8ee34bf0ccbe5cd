//===- Packed.cpp - Packed matrices on the weight-only product ------------===//
//
// CANN computes x * ((code + offset) * scale) in f16, for signed codes of 4 or
// 8 bits in groups of one size, a multiple of 32.
//
//===----------------------------------------------------------------------===//

#include "Ascend/Layer.h"
#include "Common/Floats.h"

#include <cfloat>
#include <numeric>

using namespace qrt;
using namespace qrt::ascend;

static constexpr int64_t kGroupMultiple = 32;
/// Rows of 4-bit codes fill whole 32-bit words.
static constexpr int64_t kColumnMultiple = 8;

//===----------------------------------------------------------------------===//
// Layout
//===----------------------------------------------------------------------===//

static int64_t paddedColumns(const Layer &layer) {
  return roundUp(layer.columns(), kColumnMultiple);
}

/// The groups that the positions before `end` reach into.
static int64_t groupsBefore(const Layer &layer, int64_t end) {
  return layer.groupSize ? divideCeil(end, layer.groupSize) : end > 0;
}

/// Gives visit(group, first position) for each group that is not empty. All but
/// the last are padded, so that no group of CANN's straddles two.
template <typename Visit>
static void forEachGroup(const PackedSource &source, Visit visit) {
  int64_t position = 0;
  for (int64_t group = 0; group < source.groupCount(); ++group)
    if (source.size(group) != 0) {
      visit(group, position);
      position += roundUp(source.size(group), kGroupMultiple);
    }
}

static void chooseLayout(const PackedSource &source, Layer &layer) {
  layer.codeType = Type::I4;
  forEachGroup(source, [&](int64_t group, int64_t position) {
    layer.groupSize = std::gcd(layer.groupSize, position);
    layer.depth = position + source.size(group);
    if (source.bits(group) > bitsOf(Type::I4))
      layer.codeType = Type::I8;
  });
  if (layer.groupSize > kTileExtent)
    layer.groupSize = std::gcd(layer.groupSize, kTileExtent);
}

//===----------------------------------------------------------------------===//
// Preparing
//===----------------------------------------------------------------------===//

namespace {
/// Builds a layer's arrays on the host, a row of the source at a time.
class PanelBuilder {
public:
  PanelBuilder(const PackedSource &source, Layer &layer)
      : source(source), layer(layer), groups(groupsBefore(layer, layer.depth)) {
  }

  qrt_status upload(Context &context);

private:
  /// The index of a column's entry in panels of `height` rows.
  int64_t place(int64_t height, int64_t row, int64_t column) const {
    int64_t first = column / kTileExtent * kTileExtent;
    int64_t width = std::min(kTileExtent, paddedColumns(layer) - first);
    return first * height + row * width + column - first;
  }
  int zeroPoint(int64_t column, int64_t group) const {
    if (!source.zeroPoints)
      return middle(group);
    return dataOf<uint8_t>(
        source.zeroPoints)[column * source.groupCount() + group];
  }
  /// The code that becomes 0.
  int middle(int64_t group) const { return 1 << (source.bits(group) - 1); }

  double storeCodes(int64_t column);
  void storeScales(int64_t column, double unit);

  const PackedSource &source;
  Layer &layer;
  int64_t groups;
  Buffer codes, scales, offsets, multipliers;
  /// Of the current column: its scales, or 0 where all weights are.
  Buffer usedScales;
  bool hasOffsets = false;
};
} // namespace

/// Returns the sum of the weights' magnitudes.
double PanelBuilder::storeCodes(int64_t column) {
  const uint8_t *stream = source.codesOf(column);
  int64_t first = place(layer.depth, 0, column);
  int64_t stride = place(layer.depth, 1, column) - first;
  double total = 0;
  forEachGroup(source, [&](int64_t group, int64_t position) {
    int bits = source.bits(group), zero = zeroPoint(column, group);
    int64_t magnitude = 0;
    for (int64_t index = 0; index < source.size(group); ++index) {
      int code = readCode(stream, bits, index), value = code - middle(group);
      magnitude += std::abs(code - zero);
      int64_t at = first + (position + index) * stride;
      if (layer.codeType == Type::I8)
        codes.data<int8_t>()[at] = int8_t(value);
      else
        codes.data<uint8_t>()[at / 2] |= (value & 15) << at % 2 * 4;
    }
    stream += streamBytes(bits, source.size(group));
    double scale = source.scale(column, group);
    usedScales.data<double>()[group] = magnitude ? scale : 0;
    total += double(magnitude) * std::abs(scale);
  });
  return total;
}

void PanelBuilder::storeScales(int64_t column, double unit) {
  forEachGroup(source, [&](int64_t group, int64_t position) {
    int offset = middle(group) - zeroPoint(column, group);
    hasOffsets |= offset != 0;
    for (int64_t row = groupsBefore(layer, position),
                 end = groupsBefore(layer, position + source.size(group));
         row < end; ++row) {
      int64_t at = place(groups, row, column);
      scales.data<uint16_t>()[at] =
          halfOfDouble(usedScales.data<double>()[group] / unit);
      offsets.data<uint16_t>()[at] = halfOfDouble(offset);
    }
  });
}

qrt_status PanelBuilder::upload(Context &context) {
  int64_t columns = paddedColumns(layer);
  int64_t codeBytes =
      saturatingProduct({columns * bitsOf(layer.codeType) / 8, layer.depth});
  int64_t scaleBytes = saturatingProduct({columns, groups, sizeof(uint16_t)});
  int64_t columnBytes = layer.columns() * sizeof(float);
  QRT_TRY(codes.reserveZeros(context, codeBytes));
  QRT_TRY(scales.reserveZeros(context, scaleBytes));
  QRT_TRY(offsets.reserveZeros(context, scaleBytes));
  QRT_TRY(multipliers.reserveZeros(context, columnBytes));
  QRT_TRY(
      usedScales.reserveZeros(context, source.groupCount() * sizeof(double)));
  for (int64_t column = 0; column < layer.columns(); ++column) {
    // No input passes 1, so no sum passes that of the magnitudes.
    double unit = std::max<double>(halfUnit(storeCodes(column)), FLT_MIN);
    storeScales(column, unit);
    multipliers.data<float>()[column] = float(unit);
  }
  QRT_TRY(layer.weights.upload(context, codes.data(), codeBytes));
  QRT_TRY(layer.scales.upload(context, scales.data(), scaleBytes));
  if (hasOffsets)
    QRT_TRY(layer.offsets.upload(context, offsets.data(), scaleBytes));
  return layer.multipliers.upload(context, multipliers.data(), columnBytes);
}

static qrt_status uploadGather(Context &context, const PackedSource &source,
                               Layer &layer) {
  const auto *permutation = dataOf<int32_t>(source.permutation);
  auto width = int32_t(layer.spec.inputChannels);
  if (!permutation && layer.depth == width)
    return QRT_OK;
  auto fill = [&](int32_t *gather) {
    std::fill_n(gather, layer.depth, width);
    int32_t stored = 0;
    forEachGroup(source, [&](int64_t group, int64_t position) {
      for (int64_t index = 0; index < source.size(group); ++index, ++stored)
        gather[position + index] = permutation ? permutation[stored] : stored;
    });
  };
  return uploadFilled<int32_t>(context, layer.gather, layer.depth, fill);
}

qrt_status Layer::prepare(Context &context, const PackedSource &source) {
  QRT_TRY(context.require(cann().weightQuantMatmul));
  chooseLayout(source, *this);
  QRT_TRY(PanelBuilder(source, *this).upload(context));
  return uploadGather(context, source, *this);
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

/// Gives the input as f16 in stored order, in units of each row's largest
/// magnitude, which it writes to `units`.
static View stageInput(Queue &queue, const Layer &layer, const View &input,
                       const View &units) {
  const Cann &api = cann();
  int64_t rows = input.shape[0], width = input.shape[1];
  View staged = queue.temporary(Type::F16, {rows, layer.depth});
  Queue::Scope scope(queue);
  View scaled = queue.temporaryLike(input, Type::F32);
  queue.call(api.abs, input, scaled);
  queue.call(api.amax, scaled, Extents{1}, /*keepDim=*/true, units);
  queue.call(api.clamp, units, FLT_MIN, FLT_MAX, units);
  queue.call(api.div, input, units, scaled);
  if (!layer.gather.data()) {
    queue.copy(staged, scaled);
    return staged;
  }
  int64_t extent = width + (layer.depth > width);
  View halves = queue.temporary(Type::F16, {rows, extent});
  if (extent > width)
    queue.fill(halves, 0);
  queue.copy(halves.slice(1, {0, width}), scaled);
  queue.call(api.indexSelect, halves, 1,
             View(layer.gather, Type::I32, {layer.depth}), staged);
  return staged;
}

/// Gives the f16 product of `x` with one tile of the weights.
static View queueTile(Queue &queue, const Layer &layer, const View &x,
                      Range positions, Range columns) {
  auto panel = [&](const DeviceBuffer &buffer, Type type, int64_t height) {
    return View(buffer, type, {0})
        .part(columns.begin * height, {height, columns.size()});
  };
  int64_t groupCount = groupsBefore(layer, layer.depth);
  Range groups = {layer.groupSize ? positions.begin / layer.groupSize : 0,
                  groupsBefore(layer, positions.end)};
  auto perGroup = [&](const DeviceBuffer &buffer) {
    return buffer.data() ? panel(buffer, Type::F16, groupCount).slice(0, groups)
                         : View();
  };
  View product = queue.temporary(Type::F16, {x.shape[0], columns.size()});
  // CANN rejects a group that covers all of K.
  int groupSize = groups.size() > 1 ? int(layer.groupSize) : 0;
  queue.call(
      cann().weightQuantMatmul, x,
      panel(layer.weights, layer.codeType, layer.depth).slice(0, positions),
      perGroup(layer.scales), perGroup(layer.offsets), /*quantScale=*/nullptr,
      /*quantOffset=*/nullptr, /*bias=*/nullptr, groupSize, product);
  return product;
}

static void multiplyPacked(Queue &queue, const Layer &layer, const View &input,
                           const View &y) {
  Queue::Scope scope(queue);
  View units = queue.temporary(Type::F32, {input.shape[0], 1});
  View x = stageInput(queue, layer, input, units);
  int64_t step = kTileExtent;
  if (layer.groupSize)
    step -= step % layer.groupSize;
  forEachTile(layer.depth, step, [&](Range positions) {
    Queue::Scope inputScope(queue);
    View part = queue.dense(x.slice(1, positions), Type::F16);
    forEachTile(paddedColumns(layer), kTileExtent, [&](Range columns) {
      Queue::Scope tileScope(queue);
      View product = queueTile(queue, layer, part, positions, columns);
      columns.end = std::min(columns.end, layer.columns());
      product = product.slice(1, {0, columns.size()});
      if (positions.begin == 0)
        queue.copy(y.slice(1, columns), product);
      else
        queue.add(y.slice(1, columns), queue.dense(product, Type::F32));
    });
  });
  queue.multiply(y, layer.perColumn(layer.multipliers, Type::F32));
  queue.multiply(y, units);
}

void ascend::queuePacked(Queue &queue, const Layer &layer,
                         const LayerSpec &spec, const View &bias,
                         const Operands &operands) {
  View y = placeResults(queue, operands);
  if (layer.depth == 0)
    queue.fill(y, 0);
  else
    multiplyPacked(queue, layer, operands.input, y);
  finish(queue, spec, y, bias, operands);
}

qrt_status Layer::runPacked(Context &context, const LayerCall &call) const {
  QRT_TRY(requireInput(context, call.spec, QRT_F32));
  QRT_TRY(context.turnOnDeterminism());
  if (countElements(*call.output) == 0)
    return QRT_OK;
  Operands operands = makeOperands(call, call.geometry.batch);
  return Queue::run(context, [&](Queue &queue) {
    queuePacked(queue, *this, call.spec, View(call.bias, {columns()}),
                operands);
  });
}

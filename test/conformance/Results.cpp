//===- Results.cpp - Layers against the reference -------------------------===//

#include "Session.h"

#include <algorithm>

namespace qrt::test {

//===----------------------------------------------------------------------===//
// Tolerances
//===----------------------------------------------------------------------===//

/// An f32 tensor of element(index).
template <typename Element>
static Tensor tabulate(const Shape &shape, Element element) {
  Tensor values(QRT_F32, shape);
  for (int64_t index = 0, size = values.size(); index < size; ++index)
    values.set(index, element(index));
  return values;
}

static double largestIn(const Tensor &tensor, int64_t first, int64_t count) {
  double largest = 0;
  for (int64_t index = first; index < first + count; ++index)
    largest = std::max(largest, std::abs(tensor[index]));
  return largest;
}

/// For each result of a float product: max|x| of its row or image, times sum|w|
/// of its channel.
static Tensor floatMagnitudes(const Tensor &input, const Tensor &weight,
                              const Shape &shape) {
  return tabulate(shape, [&](int64_t index) {
    int64_t width = input.size() / shape[0], channels = shape.back();
    int64_t depth = weight.size() / channels, row = index;
    for (size_t axis = 1; axis < shape.size(); ++axis)
      row /= shape[axis];
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k)
      sum += std::abs(weight[index % channels * depth + k]);
    return largestIn(input, row * width, width) * sum;
  });
}

/// What the epilogue makes of `biased`, give or take `error` times the size of
/// every term. `magnitudes` stands for `product` in that size.
static Bounds boundResult(const Tensor &product, const Tensor &biased,
                          const Tensor &magnitudes, double error,
                          const qrt_epilogue &epilogue, int32_t rounding,
                          const Tensor &residual) {
  auto reach = [](const qrt_encoding &encoding) {
    return encoding.dtype == QRT_F32 ? 0 : 128.0 * encoding.scale;
  };
  Tensor low(epilogue.output.dtype, biased.shape), high = low;
  for (int64_t index = 0, size = low.size(); index < size; ++index) {
    double y = biased[index];
    double terms = std::abs(magnitudes[index]) + std::abs(y - product[index]) +
                   reach(epilogue.output);
    if (residual.abi())
      terms += std::abs(decode(residual[index], epilogue.residual)) +
               reach(epilogue.residual);
    low.set(index, finish(float(y - error * terms), epilogue, rounding,
                          residual, index));
    high.set(index, finish(float(y + error * terms), epilogue, rounding,
                           residual, index));
  }
  return {low, high};
}

static Bounds boundLayer(const Target &target, const WeightedLayer &layer,
                         double extraError = 0) {
  WeightedLayer plain = layer;
  plain.epilogue = kPlainFloat;
  plain.residual = {};
  Tensor biased = referenceConv2d(plain);
  plain.bias = {};
  Tensor product = referenceConv2d(plain);
  bool isFloat = layer.encoding.dtype == QRT_F32;
  return boundResult(
      product, biased,
      isFloat ? floatMagnitudes(layer.input, layer.weight, product.shape)
              : product,
      (isFloat ? target.floatError : target.integerError) + extraError,
      layer.epilogue, layer.rounding, layer.residual);
}

//===----------------------------------------------------------------------===//
// Cases
//===----------------------------------------------------------------------===//

namespace {
/// Draws calls and queues them.
struct Cases {
  int extent(int high) {
    return extents.empty() ? random.between(1, high) : takeExtent();
  }
  int takeExtent() {
    int first = extents.front();
    extents.erase(extents.begin());
    return first;
  }
  qrt_encoding byteEncoding(bool hasZeroPoint);
  qrt_epilogue anyEpilogue();
  /// Draws all but the input and the residual.
  WeightedLayer drawLayer(const Shape &filter, const qrt_epilogue &epilogue,
                          bool hasRowScales);
  const qrt_layer *prepareLinear(const WeightedLayer &layer);

  void linear(const qrt_epilogue &epilogue);
  void conv2d(const qrt_epilogue &epilogue);
  void packedLinear(const qrt_epilogue &epilogue);
  void moe();
  void weightQuantize(qrt_dtype dtype);

  Session &session;
  Random &random;
  /// Whether to draw calls that the target may refuse.
  bool isUnlimited = false;
  /// The size of typical results.
  float gain = 1;
  /// The next extents, if they are not random.
  std::vector<int> extents = {};
};

using Kind = void (Cases::*)(const qrt_epilogue &);
} // namespace

static constexpr Kind kKinds[] = {&Cases::linear, &Cases::conv2d,
                                  &Cases::packedLinear};

qrt_encoding Cases::byteEncoding(bool hasZeroPoint) {
  return {QRT_I8, random.real(0.01f, 0.05f),
          hasZeroPoint ? random.between(-128, 127) : 0,
          random.between(-128, -127), 127};
}

qrt_epilogue Cases::anyEpilogue() {
  qrt_epilogue epilogue = random.epilogue();
  for (qrt_encoding *encoding : {&epilogue.residual, &epilogue.output})
    if (!isUnlimited && encoding->dtype != QRT_NONE &&
        encoding->dtype != QRT_F32)
      *encoding = byteEncoding(random.oneIn(2));
  return epilogue;
}

WeightedLayer Cases::drawLayer(const Shape &filter,
                               const qrt_epilogue &epilogue,
                               bool hasRowScales) {
  WeightedLayer layer;
  layer.epilogue = epilogue;
  layer.rounding = random.rounding();
  layer.encoding = byteEncoding(!hasRowScales &&
                                (isUnlimited || session.has(kInputZeroPoints)));
  if (isUnlimited && random.oneIn(2))
    layer.encoding =
        hasRowScales ? random.integerEncoding() : random.anyEncoding();
  layer.bias = random.tensor(random.oneIn(2) ? QRT_F32 : QRT_NONE, {filter[0]});
  if (layer.encoding.dtype == QRT_F32) {
    layer.weight = random.tensor(QRT_F32, filter);
    return layer;
  }
  layer.weight = isUnlimited ? random.integerWeights(filter)
                             : random.tensor(QRT_I8, filter);
  float depth = float(filter[1] * filter[2] * filter[3]);
  layer.scales = random.scales({filter[0]}, gain / 150 / std::sqrt(depth + 1));
  if (random.oneIn(3))
    layer.bias = random.tensor(QRT_I32, {filter[0]});
  return layer;
}

/// [rows, 1, 1, columns] as [rows, columns].
static Tensor asMatrix(Tensor tensor) {
  if (tensor.abi())
    tensor.shape = {tensor.shape.front(), tensor.shape.back()};
  return tensor;
}

const qrt_layer *Cases::prepareLinear(const WeightedLayer &layer) {
  qrt_linear_desc desc = {sizeof(desc), layer.encoding,
                          layer.rowScales.dtype != QRT_NONE, layer.epilogue,
                          layer.rounding};
  qrt_layer *prepared = nullptr;
  session.ok(session.prepareLinear(
      session.context, &desc, asMatrix(layer.weight).abi(), layer.scales.abi(),
      layer.bias.abi(), &prepared));
  return session.keep(prepared);
}

void Cases::linear(const qrt_epilogue &epilogue) {
  int64_t rows = extent(9), columns = extent(40), depth = extent(70);
  bool hasRowScales = random.oneIn(3);
  WeightedLayer layer =
      drawLayer({columns, 1, 1, depth}, epilogue, hasRowScales);
  if (hasRowScales)
    layer.rowScales = random.scales({rows}, layer.encoding.scale);
  layer.input = random.tensor(layer.encoding.dtype, {rows, 1, 1, depth});
  layer.residual =
      random.tensor(epilogue.residual.dtype, {rows, 1, 1, columns});
  Bounds bounds = boundLayer(session.target, layer);
  session.ok(session.linear(
      session.context, prepareLinear(layer), session.put(asMatrix(layer.input)),
      session.put(layer.rowScales), session.put(asMatrix(layer.residual)),
      session.expect({asMatrix(bounds.low), asMatrix(bounds.high)})));
}

void Cases::conv2d(const qrt_epilogue &epilogue) {
  int64_t batch = extent(2), columns = extent(5), depth = extent(5);
  int64_t height = 2 * extent(4), width = 3 * extent(3);
  bool hasGroups =
      (isUnlimited || session.has(kConvolutionGroups)) && random.oneIn(2);
  int32_t groups = hasGroups ? random.between(2, 3) : 1;
  if (hasGroups && columns * depth != 0 && random.oneIn(2))
    columns = depth = 1;
  qrt_window window = random.window();
  WeightedLayer layer =
      drawLayer({groups * columns, window.kernel[0], window.kernel[1], depth},
                epilogue, false);
  layer.window = window;
  layer.groups = groups;
  layer.input = random.tensor(layer.encoding.dtype,
                              {batch, height, width, groups * depth});
  layer.residual =
      random.tensor(epilogue.residual.dtype,
                    windowedShape(layer.input.shape, window, groups * columns));

  qrt_conv2d_desc desc = {sizeof(desc), layer.encoding, window,
                          groups,       epilogue,       layer.rounding};
  qrt_layer *prepared = nullptr;
  session.ok(session.prepareConv2d(session.context, &desc, layer.weight.abi(),
                                   layer.scales.abi(), layer.bias.abi(),
                                   &prepared));
  session.keep(prepared);
  session.ok(session.conv2d(
      session.context, prepared, session.put(layer.input),
      session.put(layer.residual),
      session.expect(
          boundLayer(session.target, layer, session.target.convolutionError))));
}

void Cases::packedLinear(const qrt_epilogue &epilogue) {
  int64_t rows = extent(9), columns = extent(40);
  int depth = extent(100);
  bool isAny = isUnlimited ? random.oneIn(2) : session.has(kAnyPackedMatrix);
  Group usual = {random.oneIn(2) ? 4 * random.between(1, 2)
                                 : random.between(1, 8),
                 isAny ? 32 : depth};
  bool isRagged = isAny && random.oneIn(2);
  std::vector<Group> table;
  for (int left = depth; left > 0; left -= table.back().size)
    table.push_back(isRagged
                        ? Group{random.between(1, 8), random.between(1, left)}
                        : Group{usual.bits, std::min(usual.size, left)});
  PackedMatrix matrix(random, columns, table);
  if (!isAny)
    matrix.zeroPoints = matrix.permutation = {};

  bool isInteger = isUnlimited && random.oneIn(3);
  qrt_linear_desc desc = {sizeof(desc), isInteger ? kSigned : kFloat, isInteger,
                          epilogue, random.rounding()};
  Tensor input = random.tensor(desc.input.dtype, {rows, depth});
  Tensor rowScales = isInteger ? random.scales({rows}, 0.01f) : Tensor();
  // Every other row keeps its size, beside large or small ones.
  for (int64_t index = 0; index < input.size(); ++index)
    input.set(index, input[index] * (index / depth % 2 ? 1 : gain));
  Tensor bias = random.tensor(random.oneIn(2) ? QRT_F32 : QRT_NONE, {columns});
  Tensor residual = random.tensor(epilogue.residual.dtype, {rows, columns});

  qrt_linear_desc plain = desc;
  plain.epilogue = kPlainFloat;
  Tensor product = matrix.linear(plain, input, rowScales, {}, {});
  Bounds bounds = boundResult(
      product, matrix.linear(plain, input, rowScales, bias, {}),
      floatMagnitudes(input, matrix.dense(), product.shape),
      isInteger ? session.target.integerError : session.target.floatError,
      epilogue, desc.rounding, residual);
  session.ok(session.packedLinear(
      session.context, session.prepare(matrix), &desc, session.put(input),
      session.put(rowScales), session.put(bias), session.put(residual),
      session.expect(bounds)));
}

void Cases::moe() {
  if (!session.target.moe)
    return;
  int64_t rows = extent(20), columns = extent(40), depth = extent(70);
  Tensor input = random.tensor(QRT_I8, {rows, 1, 1, depth});
  Tensor rowScales = random.scales({rows}, 0.03f), choices(QRT_I64, {rows});
  int count = random.between(1, 5);
  for (int64_t row = 0; row < rows; ++row)
    choices.set(row, random.between(-1, count - 1));

  Tensor zeros(QRT_F32, {rows, columns}, 0);
  Bounds bounds = {zeros, zeros};
  std::vector<const qrt_layer *> experts;
  for (int expert = 0; expert < count; ++expert) {
    WeightedLayer layer = drawLayer({columns, 1, 1, depth}, kPlainFloat, true);
    layer.input = input;
    layer.rowScales = rowScales;
    experts.push_back(prepareLinear(layer));
    Bounds own = boundLayer(session.target, layer);
    for (int64_t index = 0; index < rows * columns; ++index)
      if (choices[index / columns] == expert) {
        bounds.low.set(index, own.low[index]);
        bounds.high.set(index, own.high[index]);
      }
  }
  session.ok(session.target.moe(session.context, experts.data(), count, nullptr,
                                session.put(asMatrix(input)),
                                session.put(rowScales), session.put(choices),
                                session.expect(bounds)));
}

void Cases::weightQuantize(qrt_dtype dtype) {
  if (!session.target.weightQuantize)
    return;
  int64_t depth = extent(70), columns = extent(300);
  Tensor bits = dtype == QRT_F32
                    ? random.tensor(dtype, {depth, columns})
                    : randomHalves(random, dtype, {depth, columns});
  auto fillColumn = [&](int64_t column, auto element) {
    for (int64_t k = 0; column < columns && k < depth; ++k)
      bits.set(k * columns + column, element(k));
  };
  double error = session.target.integerError;
  fillColumn(1, [](int64_t) { return 0; });
  if (dtype == QRT_F32)
    fillColumn(2, [](int64_t k) { return k == 0 ? -127 : k - 30.5; });
  // Subnormal f16 values, infinity and NaN.
  if (dtype == QRT_F16 && error == 0) {
    fillColumn(2, [](int64_t k) { return k; });
    fillColumn(3, [](int64_t k) { return k == 1 ? 0x7c00 : 0x3c00; });
    fillColumn(4, [](int64_t k) { return k == 1 ? 0xfe00 : 0x3c00; });
  }

  Tensor weight = widen({bits, dtype});
  Tensor scales = tabulate({columns}, [&](int64_t column) -> double {
    double largest = 1e-30f;
    for (int64_t index = column; index < weight.size(); index += columns) {
      if (!std::isfinite(weight[index]))
        return NAN;
      largest = std::max(largest, std::abs(weight[index]));
    }
    return largest;
  });
  Tensor low(QRT_I8, weight.shape), high = low;
  for (int64_t index = 0, size = weight.size(); index < size; ++index) {
    float code = float(weight[index]) * (127 / float(scales[index % columns]));
    low.set(index,
            encode(float(code - 127 * error), {QRT_I8, 1, 0, -127, 127}));
    high.set(index,
             encode(float(code + 127 * error), {QRT_I8, 1, 0, -127, 127}));
  }
  qrt_weight_quantize_desc desc = {sizeof(desc), QRT_WEIGHT_ONLY_INT8,
                                   random.between(-1, 0)};
  session.ok(session.target.weightQuantize(
      session.context, &desc, session.put({bits, dtype}),
      session.expect({low, high}), session.expect({scales, scales})));
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

static constexpr qrt_dtype kFloatTypes[] = {QRT_F32, QRT_F16, QRT_BF16};

/// Verifies what queue(cases) queues in a new session.
template <typename Queue>
static void runCases(Random &random, Queue queue) {
  Session session;
  Cases cases = {session, random};
  queue(cases);
  session.verify();
}

template <Kind kind>
static void checkKind(Random &random) {
  runCases(random, [](Cases &cases) {
    (cases.*kind)(cases.anyEpilogue());
    (cases.*kind)(cases.anyEpilogue());
  });
}

static void checkEveryEpilogue(Random &random) {
  constexpr float kClamps[][2] = {
      {-INFINITY, INFINITY}, {0, INFINITY}, {-INFINITY, 0.7f}, {-0.4f, 0.9f}};
  constexpr qrt_encoding kShifted = {QRT_U8, 0.01f, 100, 0, 255};
  for (Kind kind : kKinds)
    runCases(random, [&](Cases &cases) {
      for (qrt_encoding residual :
           {kAbsent, kFloat, cases.byteEncoding(true), kShifted})
        for (qrt_encoding output : {kFloat, cases.byteEncoding(true)})
          for (auto [low, high] : kClamps) {
            cases.extents = {2, 5, 7, 3, 2};
            (cases.*kind)({residual, low, high, output});
          }
    });
}

/// Results that f16 would overflow or flush.
static void checkRange(Random &random) {
  runCases(random, [](Cases &cases) {
    for (float gain : {1e7f, 1e-7f}) {
      cases.gain = gain;
      for (Kind kind : kKinds)
        (cases.*kind)(kPlainFloat);
      cases.moe();
    }
  });
}

static void checkEmptyTensors(Random &random) {
  for (int axis = 0; axis < 5; ++axis)
    runCases(random, [&](Cases &cases) {
      std::vector<int> extents = {2, 3, 4, 3, 2};
      extents[axis] = 0;
      for (Kind kind : kKinds) {
        cases.extents = extents;
        (cases.*kind)(cases.anyEpilogue());
      }
      cases.extents = extents;
      cases.moe();
      cases.extents = extents;
      cases.weightQuantize(kFloatTypes[random.between(0, 2)]);
    });
}

/// Any valid call is computed correctly, or refused.
static void checkUnlimited(Random &random) {
  for (Kind kind : kKinds)
    runCases(random, [&](Cases &cases) {
      cases.isUnlimited = true;
      try {
        (cases.*kind)(cases.anyEpilogue());
      } catch (const FailedCall &failure) {
        if (failure.status != QRT_UNSUPPORTED || cases.session.has(kEverything))
          throw;
        cases.session.forgetResults();
      }
    });
}

static void checkWeightQuantize(Random &random) {
  runCases(random, [](Cases &cases) {
    for (qrt_dtype dtype : kFloatTypes)
      cases.weightQuantize(dtype);
  });
}

/// As wide as a vocabulary.
static void checkWideWeight(Random &random) {
  runCases(random, [](Cases &cases) {
    cases.extents = {2, 33000};
    cases.weightQuantize(QRT_BF16);
  });
}

static void checkMoe(Random &random) {
  runCases(random, [](Cases &cases) { cases.moe(); });
}

std::vector<Check> resultChecks() {
  return {{"linear", 24, checkKind<&Cases::linear>},
          {"conv2d", 24, checkKind<&Cases::conv2d>},
          {"packed-linear", 24, checkKind<&Cases::packedLinear>},
          {"moe", 12, checkMoe},
          {"weight-quantize", 6, checkWeightQuantize},
          {"wide-weight", 1, checkWideWeight, true},
          {"every-epilogue", 1, checkEveryEpilogue},
          {"range", 6, checkRange},
          {"empty", 6, checkEmptyTensors},
          {"right-or-refused", 36, checkUnlimited}};
}

void queueEachCall(Session &session, Random &random) {
  Cases cases = {session, random};
  qrt_epilogue epilogue = {cases.byteEncoding(true), -1, 1,
                           cases.byteEncoding(true)};
  auto small = [&]() -> Cases & {
    cases.extents = {2, 2, 3, 3, 2};
    return cases;
  };
  for (Kind kind : kKinds)
    (small().*kind)(epilogue);
  small().moe();
  for (qrt_dtype dtype : kFloatTypes)
    small().weightQuantize(dtype);
}

} // namespace qrt::test

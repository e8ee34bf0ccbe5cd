//===- DenseChecks.cpp - Conversions, pooling and dense products ----------===//

#include "Harness.h"

namespace qrt::test {

/// Often a multiple of 16, which takes the vectorized and unstaged paths.
static int channelCount(Random &random, int high) {
  return random.oneIn(3) ? 16 * random.between(1, (high + 15) / 16)
                         : random.extent(high);
}

/// Values around the range of `encoding`, with ties and special values.
static Tensor awkwardFloats(Random &random, const qrt_encoding &encoding,
                            const Shape &shape) {
  Tensor values(QRT_F32, shape);
  const float special[] = {NAN, INFINITY, -INFINITY, -0.0f, 1e-40f, 3e38f};
  for (int64_t index = 0, size = values.size(); index < size; ++index) {
    float steps = float(random.between(encoding.min - 9, encoding.max + 9) -
                        encoding.zero_point) +
                  (random.oneIn(2) ? 0.5f : random.real(0, 1));
    values.set(index, random.oneIn(400) ? special[random.between(0, 5)]
                                        : steps * encoding.scale);
  }
  return values;
}

static void checkConversions(Random &random) {
  qrt_convert_desc desc = {sizeof(desc), random.integerEncoding(),
                           random.rounding()};
  if (random.oneIn(2))
    desc.encoding.scale = 0.25f;
  Shape shape = {random.extent(9), random.extent(random.oneIn(4) ? 3000 : 90)};
  Tensor reals = awkwardFloats(random, desc.encoding, shape);
  Tensor codes = random.tensor(desc.encoding.dtype, shape);
  Tensor bytes = random.tensor(random.oneIn(2) ? QRT_I8 : QRT_U8, shape);
  Tensor table = random.tensor(QRT_I8, {256}), zeros(QRT_F32, shape, 0.0);
  compare(random, 0, [&](Runtime &r) {
    r.ok(r.quantize(r.context, &desc, r.put(reals),
                    r.result(codes.dtype, shape)));
    r.ok(
        r.dequantize(r.context, &desc, r.put(codes), r.result(QRT_F32, shape)));
    r.ok(r.lookup(r.context, r.put(bytes), r.put(table),
                  r.result(QRT_U8, shape)));
    for (const Tensor *rows : {&reals, &zeros})
      r.ok(r.quantizeRows(r.context, r.put(*rows), r.result(QRT_I8, shape),
                          r.result(QRT_F32, {shape[0]})));
  });
}

static void checkPools(Random &random) {
  qrt_pool2d_desc desc = {sizeof(desc),         random.anyEncoding(),
                          random.window(),      random.real(1, 9),
                          random.anyEncoding(), random.rounding()};
  if (random.oneIn(5))
    desc.window.kernel[0] = desc.window.kernel[1] = 0;
  Shape shape = {random.extent(3), random.extent(12), random.extent(12),
                 channelCount(random, 40)};
  Tensor input = random.tensor(desc.input.dtype, shape);
  if (input.dtype == QRT_F32 && input.size() > 0)
    input.set(random.between(0, int(input.size()) - 1), NAN);
  shape = windowedShape(shape, desc.window, shape[3]);
  compare(random, 0, [&](Runtime &r) {
    r.ok(r.maxPool(r.context, &desc, r.put(input),
                   r.result(input.dtype, shape)));
    r.ok(r.averagePool(r.context, &desc, r.put(input),
                       r.result(desc.output.dtype, shape)));
  });
}

/// Fills the weights, scales, bias and epilogue for the layer's encoding.
static void addConstants(Random &random, const Shape &shape,
                         WeightedLayer &layer) {
  bool isInteger = layer.encoding.dtype != QRT_F32;
  layer.epilogue = random.epilogue();
  layer.rounding = random.rounding();
  layer.weight =
      isInteger ? random.integerWeights(shape) : random.tensor(QRT_F32, shape);
  if (isInteger)
    layer.scales = random.scales({shape[0]}, 3e-4f);
  if (!random.oneIn(3))
    layer.bias = random.tensor(isInteger && random.oneIn(2) ? QRT_I32 : QRT_F32,
                               {shape[0]});
  if (layer.bias.dtype == QRT_I32 && shape[0] > 0 && random.oneIn(4))
    layer.bias.set(0, INT32_MAX);
}

static double toleranceOf(const qrt_encoding &input,
                          const qrt_epilogue &epilogue) {
  return input.dtype == QRT_F32 ? floatTolerance(epilogue) : 0;
}

static void compareLinear(Random &random, WeightedLayer &layer, int64_t rows) {
  int64_t columns = layer.weight.shape[0];
  if (layer.encoding.dtype != QRT_F32 && random.oneIn(2))
    layer.rowScales = random.scales({rows}, layer.encoding.scale);
  layer.residual =
      random.tensor(layer.epilogue.residual.dtype, {rows, columns});
  qrt_linear_desc desc = {sizeof(desc), layer.encoding,
                          layer.rowScales.dtype != QRT_NONE, layer.epilogue,
                          layer.rounding};
  compare(random, toleranceOf(layer.encoding, layer.epilogue), [&](Runtime &r) {
    qrt_layer *prepared = nullptr;
    r.ok(r.prepareLinear(r.context, &desc, layer.weight.abi(),
                         layer.scales.abi(), layer.bias.abi(), &prepared));
    r.ok(r.linear(r.context, r.keep(prepared), r.put(layer.input),
                  r.put(layer.rowScales), r.put(layer.residual),
                  r.result(layer.epilogue.output.dtype, {rows, columns})));
  });
}

static void checkLinearOfSize(Random &random, const qrt_encoding &encoding,
                              int64_t rows, int64_t columns, int64_t depth) {
  WeightedLayer layer;
  layer.encoding = encoding;
  addConstants(random, {columns, depth}, layer);
  layer.input = random.tensor(encoding.dtype, {rows, depth});
  compareLinear(random, layer, rows);
}

static void checkLinear(Random &random) {
  qrt_encoding encoding = random.anyEncoding();
  int rows = random.extent(70), columns = channelCount(random, 150);
  checkLinearOfSize(random, encoding, rows, columns, channelCount(random, 300));
}

/// Several tiles each way, and more steps than a ring has slots.
static void checkTiles(Random &random) {
  WeightedLayer layer;
  layer.encoding = kSigned;
  layer.encoding.zero_point = random.between(-128, 127);
  int rows = random.between(1, 400), depth = channelCount(random, 700);
  addConstants(random, {channelCount(random, 400), depth}, layer);
  layer.weight = random.tensor(QRT_I8, layer.weight.shape);
  layer.input = random.tensor(QRT_I8, {rows, depth});
  compareLinear(random, layer, rows);
}

/// More sums than one block of the workspace holds.
static void checkLargeLinear(Random &random) {
  qrt_encoding encoding = random.oneIn(2) ? kSigned : random.anyEncoding();
  checkLinearOfSize(random, encoding, 6200, 4099, random.oneIn(2) ? 64 : 50);
}

/// The longest sum, of the largest products.
static void checkOverflow(Random &random) {
  constexpr int64_t kDepth = 131071;
  WeightedLayer layer;
  layer.encoding = random.integerEncoding();
  qrt_encoding range = plainEncoding(layer.encoding.dtype);
  layer.encoding.zero_point = range.max;
  layer.input = Tensor(range.dtype, {2, kDepth}, range.min);
  layer.weight = random.oneIn(2) ? Tensor(QRT_I8, {3, kDepth}, -128)
                                 : Tensor(QRT_I16, {3, kDepth}, 255);
  layer.scales = random.scales({3}, 1e-6f);
  compareLinear(random, layer, 2);
}

static void compareConv2d(Random &random, WeightedLayer &layer) {
  Shape shape =
      windowedShape(layer.input.shape, layer.window, layer.weight.shape[0]);
  layer.residual = random.tensor(layer.epilogue.residual.dtype, shape);
  qrt_conv2d_desc desc = {sizeof(desc), layer.encoding, layer.window,
                          layer.groups, layer.epilogue, layer.rounding};
  compare(random, toleranceOf(layer.encoding, layer.epilogue), [&](Runtime &r) {
    qrt_layer *prepared = nullptr;
    r.ok(r.prepareConv2d(r.context, &desc, layer.weight.abi(),
                         layer.scales.abi(), layer.bias.abi(), &prepared));
    r.ok(r.conv2d(r.context, r.keep(prepared), r.put(layer.input),
                  r.put(layer.residual),
                  r.result(layer.epilogue.output.dtype, shape)));
  });
}

static void checkConv2d(Random &random) {
  WeightedLayer layer;
  layer.encoding = random.anyEncoding();
  layer.window = random.oneIn(6) ? kOnePixel : random.window();
  bool isDepthwise = random.oneIn(3);
  layer.groups = isDepthwise       ? random.between(2, 40)
                 : random.oneIn(2) ? 1
                                   : random.between(2, 4);
  int64_t channels = isDepthwise ? 1 : channelCount(random, 20);
  int64_t columns = layer.groups * (isDepthwise ? 1 : random.extent(30));
  addConstants(
      random,
      {columns, layer.window.kernel[0], layer.window.kernel[1], channels},
      layer);
  layer.input = random.tensor(layer.encoding.dtype,
                              {random.extent(3), random.extent(12),
                               random.extent(12), channels * layer.groups});
  compareConv2d(random, layer);
}

/// Signed bytes in whole vectors, whose windows a product may read in place.
static void checkWindows(Random &random) {
  WeightedLayer layer;
  layer.encoding = kSigned;
  layer.encoding.zero_point = random.between(-128, 127);
  layer.window = random.window();
  layer.groups = random.oneIn(4) ? 2 : 1;
  int channels = 16 * random.between(1, 5);
  addConstants(random,
               {layer.groups * random.between(1, 140), layer.window.kernel[0],
                layer.window.kernel[1], channels},
               layer);
  layer.weight = random.tensor(QRT_I8, layer.weight.shape);
  layer.input =
      random.tensor(QRT_I8, {random.between(1, 3), random.between(1, 16),
                             random.between(1, 16), channels * layer.groups});
  compareConv2d(random, layer);
}

static void checkMatmulOfSize(Random &random, int64_t batch, int64_t rows,
                              int64_t columns, int64_t depth) {
  qrt_matmul_desc desc = {
      sizeof(desc),      random.anyEncoding(), kFloat,
      random.epilogue(), random.rounding(),    random.between(0, 3)};
  if (desc.lhs.dtype != QRT_F32) {
    desc.rhs = random.integerEncoding();
    desc.rhs.scale /= 64;
  }
  Tensor lhs = random.tensor(desc.lhs.dtype, {batch, rows, depth});
  Shape stored = {batch, depth, columns};
  if (desc.rhs_layout & QRT_RHS_TRANSPOSED)
    std::swap(stored[1], stored[2]);
  if (desc.rhs_layout & QRT_RHS_PREFIX)
    stored[1] += random.between(0, 9);
  Tensor rhs = random.tensor(desc.rhs.dtype, stored);
  Shape shape = {batch, rows, columns};
  Tensor residual = random.tensor(desc.epilogue.residual.dtype, shape);
  compare(random, toleranceOf(desc.lhs, desc.epilogue), [&](Runtime &r) {
    r.ok(r.matmul(r.context, &desc, r.put(lhs), r.put(rhs), r.put(residual),
                  r.result(desc.epilogue.output.dtype, shape)));
  });
}

static void checkMatmul(Random &random) {
  int batch = random.extent(4), rows = random.extent(50);
  int columns = channelCount(random, 70);
  checkMatmulOfSize(random, batch, rows, columns, channelCount(random, 130));
}

/// More matrices than one call of cuBLASLt takes, then several blocks of rows.
static void checkLargeMatmul(Random &random) {
  checkMatmulOfSize(random, 66000, 2, 3, 5);
  checkMatmulOfSize(random, 3000, 300, 5, 16);
}

std::vector<Check> denseChecks() {
  return {{"conversions", 120, checkConversions},
          {"pools", 120, checkPools},
          {"linear", 240, checkLinear},
          {"tiles", 90, checkTiles},
          {"overflow", 12, checkOverflow},
          {"conv2d", 300, checkConv2d},
          {"windows", 90, checkWindows},
          {"matmul", 240, checkMatmul},
          {"large-linear", 3, checkLargeLinear, true},
          {"large-matmul", 3, checkLargeMatmul, true}};
}

} // namespace qrt::test

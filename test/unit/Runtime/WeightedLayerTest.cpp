//===- WeightedLayerTest.cpp - Linear layers and convolutions -------------===//

#include "Harness.h"

using namespace qrt::test;

static bool isByte(const qrt_encoding &encoding) {
  return encoding.dtype == QRT_I8 || encoding.dtype == QRT_U8;
}

/// Completes a layer whose window and groups are set.
static void randomize(Random &random, WeightedLayer &layer, const Shape &input,
                      int64_t columns) {
  layer.encoding = random.anyEncoding();
  layer.epilogue = random.epilogue();
  layer.rounding = random.rounding();
  bool isInteger = layer.encoding.dtype != QRT_F32;
  Shape filter = {columns, layer.window.kernel[0], layer.window.kernel[1],
                  input[3] / layer.groups};
  layer.input = random.tensor(layer.encoding.dtype, input);
  layer.weight = isInteger ? random.integerWeights(filter)
                           : random.tensor(QRT_F32, filter);
  // Keeps most results inside the output's range.
  if (isInteger)
    layer.scales = random.scales(
        {columns},
        0.003f / std::sqrt(1.0f + filter[1] * filter[2] * filter[3]));
  if (!random.oneIn(3))
    layer.bias = random.tensor(isInteger && random.oneIn(2) ? QRT_I32 : QRT_F32,
                               {columns});
  layer.residual = random.tensor(layer.epilogue.residual.dtype,
                                 windowedShape(input, layer.window, columns));
}

/// Makes `layer` one of the usual layers of bytes, which have their own
/// kernels.
static void randomizeBytes(Random &random, WeightedLayer &layer,
                           const Shape &input, int64_t columns) {
  do
    randomize(random, layer, input, columns);
  while (layer.weight.dtype != QRT_I8 || !isByte(layer.encoding));
  layer.rounding = 0;
  layer.bias = random.tensor(QRT_I32, {columns});
  auto byteEncoding = [&] {
    qrt_encoding encoding;
    do
      encoding = random.integerEncoding();
    while (!isByte(encoding));
    return encoding;
  };
  layer.epilogue.output = byteEncoding();
  layer.epilogue.residual = random.oneIn(3) ? byteEncoding() : kAbsent;
  layer.residual = random.tensor(layer.epilogue.residual.dtype,
                                 windowedShape(input, layer.window, columns));
}

static void makeLargePairsRare(Random &random, WeightedLayer &layer) {
  // Two of 64 are the most that cannot saturate.
  int64_t size = layer.weight.size();
  for (int64_t index = 0; index < size; ++index)
    layer.weight.set(index, random.oneIn(2) ? 64 : random.between(-64, 64));
  for (int64_t index = random.between(0, 300); index + 1 < size;
       index += random.between(1, 900))
    for (int64_t next : {0, 1})
      layer.weight.set(index + next, index % 3 == 0 ? -128 : 65);
}

/// An integer linear layer with unit scales and constant operands.
static WeightedLayer constantLinear(qrt_encoding encoding, int64_t depth,
                                    double x, double w) {
  WeightedLayer layer;
  layer.encoding = encoding;
  layer.input = Tensor(encoding.dtype, {7, 1, 1, depth}, x);
  layer.weight =
      Tensor(w == int8_t(int(w)) ? QRT_I8 : QRT_I16, {3, 1, 1, depth}, w);
  layer.scales = Tensor(QRT_F32, {3}, 1);
  return layer;
}

static double toleranceOf(const WeightedLayer &layer) {
  return layer.encoding.dtype == QRT_F32 ? floatTolerance(layer.epilogue) : 0;
}

namespace {
class WeightedLayerTest : public EveryIsa {
protected:
  void checkLinear(WeightedLayer layer) {
    Tensor expected = referenceConv2d(layer);
    layer.weight.shape = {layer.weight.shape[0], layer.weight.shape[3]};
    qrt_linear_desc desc = {sizeof(desc), layer.encoding,
                            layer.rowScales.abi() != nullptr, layer.epilogue,
                            layer.rounding};
    expectResult(expected, toleranceOf(layer),
                 [&](qrt_context *context, const qrt_tensor *output) {
                   qrt_layer *prepared;
                   if (qrt_status status = qrt_cpu_linear_prepare(
                           context, &desc, layer.weight.abi(),
                           layer.scales.abi(), layer.bias.abi(), &prepared))
                     return status;
                   LayerPtr owner(prepared, qrt_cpu_layer_destroy);
                   return qrt_cpu_linear(context, prepared, layer.input.abi(),
                                         layer.rowScales.abi(),
                                         layer.residual.abi(), output);
                 });
  }

  /// All contexts share one layer, prepared with the kernels of `preparer`.
  void checkConv2d(const WeightedLayer &layer,
                   qrt_context *preparer = nullptr) {
    preparer = preparer ? preparer : contexts.back().get();
    qrt_conv2d_desc desc = {sizeof(desc), layer.encoding, layer.window,
                            layer.groups, layer.epilogue, layer.rounding};
    qrt_layer *prepared;
    ASSERT_EQ(qrt_cpu_conv2d_prepare(preparer, &desc, layer.weight.abi(),
                                     layer.scales.abi(), layer.bias.abi(),
                                     &prepared),
              QRT_OK)
        << qrt_cpu_context_error(preparer);
    LayerPtr owner(prepared, qrt_cpu_layer_destroy);
    expectResult(referenceConv2d(layer), toleranceOf(layer),
                 [&](qrt_context *context, const qrt_tensor *output) {
                   return qrt_cpu_conv2d(context, prepared, layer.input.abi(),
                                         layer.residual.abi(), output);
                 });
  }

  void checkRandomLinear(Random &random, int64_t rows, int64_t depth,
                         int64_t columns) {
    WeightedLayer layer;
    randomize(random, layer, {rows, 1, 1, depth}, columns);
    if (layer.scales.abi() && random.oneIn(2))
      layer.rowScales = random.scales({rows, 1, 1}, layer.encoding.scale);
    checkLinear(layer);
  }
};
} // namespace

TEST_P(WeightedLayerTest, RandomLinears) {
  forSeeds(250, [&](Random &random) {
    int rows = random.extent(30), depth = random.extent(80);
    checkRandomLinear(random, rows, depth, random.extent(150));
  });
}

TEST_P(WeightedLayerTest, LinearsOfSeveralBlocksAndChunks) {
  forSeeds(12, [&](Random &random) {
    checkRandomLinear(random, 757, 9, 70);
    checkRandomLinear(random, 8, 2101, 80);
    checkRandomLinear(random, 1, 2101, 400);
  });
}

TEST_P(WeightedLayerTest, RandomConvolutions) {
  forSeeds(250, [&](Random &random) {
    WeightedLayer layer;
    layer.window = random.window();
    layer.groups = random.oneIn(3) ? random.between(2, 4) : 1;
    Shape input = {random.extent(3), random.extent(10), random.extent(10),
                   random.extent(9) * layer.groups};
    randomize(random, layer, input,
              random.extent(90 / layer.groups) * layer.groups);
    checkConv2d(layer);
  });
}

TEST_P(WeightedLayerTest, RandomDepthwiseConvolutions) {
  forSeeds(120, [&](Random &random) {
    WeightedLayer layer;
    layer.window = random.window();
    layer.groups =
        random.oneIn(3) ? 16 * random.between(1, 6) : random.between(2, 140);
    randomize(
        random, layer,
        {random.extent(2), random.extent(10), random.extent(10), layer.groups},
        layer.groups);
    checkConv2d(layer);
  });
}

TEST_P(WeightedLayerTest, SlidingDepthwiseWindows) {
  forSeeds(150, [&](Random &random) {
    WeightedLayer layer;
    layer.window = random.window();
    layer.window.kernel[0] = layer.window.kernel[1] =
        2 * random.between(1, 3) + 1;
    layer.window.dilation[1] = 1;
    layer.groups = 16 * random.between(1, 2);
    randomizeBytes(
        random, layer,
        {random.extent(2), random.extent(8), random.extent(22), layer.groups},
        layer.groups);
    if (random.oneIn(3)) {
      layer.epilogue.output = kFloat;
      layer.epilogue.clamp_min = -INFINITY;
      layer.epilogue.clamp_max = INFINITY;
      if (random.oneIn(2))
        layer.bias = random.tensor(QRT_F32, {layer.groups});
    }
    checkConv2d(layer);
  });
}

static qrt_window threeByThree(Random &random) {
  qrt_window window = random.window();
  for (int axis : {0, 1}) {
    window.kernel[axis] = 3;
    window.stride[axis] = window.dilation[axis] = 1;
  }
  return window;
}

TEST_P(WeightedLayerTest, WinogradConvolutions) {
  forSeeds(24, [&](Random &random) {
    WeightedLayer layer;
    layer.window = threeByThree(random);
    // Several chunks and panels, or several blocks.
    bool isDeep = random.oneIn(3);
    int side = isDeep ? 12 : 26;
    Shape input = {
        random.extent(2), random.extent(side), random.between(8, side),
        4 * (isDeep ? random.between(14, 80) : random.between(4, 9))};
    randomizeBytes(random, layer, input, random.between(14, isDeep ? 70 : 33));
    if (random.oneIn(2))
      layer.epilogue.output = kFloat;
    checkConv2d(layer);
  });
}

TEST_P(WeightedLayerTest, WinogradSumsAtTheirLimit) {
  // 9 * 224 * 128 * 128 is below 2^25, and the next depth is not.
  for (int64_t depth : {224, 228})
    for (qrt_encoding encoding : withExtremeZeroPoints(kUnsigned))
      for (const std::vector<double> &x : {std::vector{0.0}, {0, 0, 255}}) {
        WeightedLayer layer = constantLinear(encoding, 0, 0, 0);
        layer.window = {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
        layer.input = Tensor(QRT_U8, {1, 16, 16, depth}, x);
        layer.weight = Tensor(QRT_I8, {16, 3, 3, depth}, -128);
        layer.scales = Tensor(QRT_F32, {16}, 1);
        checkConv2d(layer);
      }
}

TEST_P(WeightedLayerTest, TilesThatFinishTheirSums) {
  forSeeds(120, [&](Random &random) {
    WeightedLayer layer;
    int64_t rows = random.extent(40), columns = random.extent(140);
    randomizeBytes(random, layer, {rows, 1, 1, random.extent(20)}, columns);
    if (random.oneIn(3)) {
      layer.epilogue = kPlainFloat;
      layer.epilogue.residual = random.oneIn(2) ? kFloat : kAbsent;
      layer.residual =
          random.tensor(layer.epilogue.residual.dtype, {rows, 1, 1, columns});
      layer.bias = random.tensor(QRT_F32, {columns});
      if (random.oneIn(2))
        layer.rowScales = random.scales({rows, 1, 1}, layer.encoding.scale);
    }
    checkLinear(layer);
  });
}

TEST_P(WeightedLayerTest, RareLargePairsOfWeightsDoNotSaturate) {
  forSeeds(90, [&](Random &random) {
    WeightedLayer layer;
    layer.window = random.window();
    layer.groups = random.between(1, 2);
    int64_t channels = random.oneIn(6) ? 700 : random.between(1, 30);
    randomizeBytes(random, layer, {1, 5, 4, channels * layer.groups},
                   random.between(1, 20) * layer.groups);
    if (!random.oneIn(3)) {
      layer.epilogue.output = kFloat;
      layer.input = Tensor(layer.encoding.dtype, layer.input.shape,
                           layer.encoding.dtype == QRT_U8 ? 255 : 127);
    }
    makeLargePairsRare(random, layer);
    checkConv2d(layer);
  });
}

TEST_P(WeightedLayerTest, RareLargePairsInSeveralBlocksAndPanels) {
  forSeeds(12, [&](Random &random) {
    WeightedLayer layer;
    randomizeBytes(random, layer,
                   {1, 1, random.between(3, 400), random.between(150, 400)},
                   random.between(40, 70));
    makeLargePairsRare(random, layer);
    checkConv2d(layer);
  });
}

TEST_P(WeightedLayerTest, FewRowsStreamManyPanels) {
  forSeeds(30, [&](Random &random) {
    checkRandomLinear(random, random.between(1, 2), random.extent(200),
                      random.between(250, 900));
    WeightedLayer layer;
    int side = random.between(1, 2);
    layer.window.kernel[0] = layer.window.kernel[1] = side;
    randomizeBytes(
        random, layer,
        {1, side, side + random.between(0, 1), random.between(1, 60)},
        random.between(250, 900));
    makeLargePairsRare(random, layer);
    checkConv2d(layer);
  });
}

TEST_P(WeightedLayerTest, ConvolutionsOfSeveralBlocks) {
  // Large images, many small ones, and rows longer than a block.
  for (Shape input : {Shape{2, 45, 37, 3}, {150, 4, 5, 2}, {2, 3, 700, 1}})
    forSeeds(10, [&](Random &random) {
      WeightedLayer layer;
      layer.window = random.window();
      randomize(random, layer, input, 3);
      checkConv2d(layer);
    });
}

TEST_P(WeightedLayerTest, LayerOfAnotherInstructionSet) {
  ContextPtr best = createContext("", 1);
  forSeeds(5, [&](Random &random) {
    WeightedLayer layer;
    layer.window = random.window();
    randomize(random, layer, {1, 10, 10, 5}, 20);
    checkConv2d(layer, best.get());
  });
}

TEST_P(WeightedLayerTest, AdjacentExtremesDoNotSaturate) {
  // Depths around the most products that fit int32, and several chunks.
  for (qrt_encoding type : {kSigned, kUnsigned, kSigned16, kUnsigned16})
    for (qrt_encoding encoding : withExtremeZeroPoints(type))
      for (int64_t depth : {2, 257, 258, 512, 513, 1100})
        for (double x : {type.min, type.max})
          for (double w : {127, -128, 255, -255})
            checkLinear(constantLinear(encoding, depth, x, w));
}

TEST_P(WeightedLayerTest, ConvolutionsBeyondInt32) {
  // Padding stands for a zero point that is far from every input.
  for (int32_t groups : {1, 2, 18})
    for (double w : {-128, 255}) {
      WeightedLayer layer = constantLinear(kUnsigned16, 0, 0, w);
      layer.encoding.zero_point = 65535;
      layer.window = {{24, 24}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
      layer.groups = groups;
      layer.input = Tensor(QRT_U16, {1, 24, 24, 18}, {0, 0, 1, 0, 2});
      layer.weight = Tensor(layer.weight.dtype, {18, 24, 24, 18 / groups}, w);
      layer.scales = Tensor(QRT_F32, {18}, 1);
      checkConv2d(layer);
    }
}

TEST_P(WeightedLayerTest, SumsBeyondInt32) {
  // 65793 * 255 * 128 is the last such product that fits.
  for (int64_t depth : {65793, 65794})
    checkLinear(constantLinear(kUnsigned, depth, 255, -128));
  checkLinear(constantLinear({QRT_I8, 1, 127, -128, 127}, 70001, -128, -128));
  checkLinear(constantLinear(kUnsigned, 33026, 255, 255));
}

TEST_P(WeightedLayerTest, IntermediateSumsMayWrap) {
  // sum(x * w) overflows, though sum((x - 128) * w) fits.
  checkLinear(constantLinear(kSigned, 100000, 127, 127));
}

TEST_P(WeightedLayerTest, BiasBeyondInt32) {
  forSeeds(20, [&](Random &random) {
    WeightedLayer layer;
    layer.window = random.window();
    layer.groups = random.oneIn(2) ? 1 : 70;
    randomize(random, layer, {1, 6, 5, layer.groups}, 70);
    if (!layer.scales.abi())
      return;
    layer.scales = random.scales({70}, 1e-8f);
    layer.bias = Tensor(QRT_I32, {70}, {INT32_MAX, INT32_MIN, 0});
    checkConv2d(layer);
  });
}

TEST_P(WeightedLayerTest, NonFiniteValuesPassTheEpilogue) {
  WeightedLayer layer = constantLinear(kSigned, 4, 1, 1);
  layer.rowScales = Tensor(QRT_F32, {7, 1, 1}, {1, NAN, INFINITY});
  layer.residual = Tensor(QRT_F32, {7, 1, 1, 3}, {0, NAN, INFINITY, -INFINITY});
  for (qrt_encoding output : {kFloat, qrt_encoding{QRT_I8, 0.1f, -9, -128, 127},
                              qrt_encoding{QRT_U16, 0.1f, 40001, 0, 65535}}) {
    layer.epilogue = {kFloat, 1, 6, output};
    checkLinear(layer);
  }
}

TEST_P(WeightedLayerTest, RoundingOfTiesAndClampBounds) {
  // Odd multiples of 20.5 are ties only if divided by the scale.
  WeightedLayer layer = constantLinear(kSigned, 1, 0, 0);
  layer.input = Tensor(QRT_I8, {255, 1, 1, 1});
  for (int index = 0; index < 255; ++index)
    layer.input.set(index, index - 127);
  layer.weight = Tensor(QRT_I8, {70, 1, 1, 1}, 1);
  layer.scales = Tensor(QRT_F32, {70}, 20.5);
  for (qrt_encoding output : {kSigned, kSigned16})
    for (layer.rounding = 0; layer.rounding < 4; ++layer.rounding) {
      output.scale = 41;
      layer.epilogue = {kAbsent, -61.5f, 123 * 20.5f, output};
      checkLinear(layer);
    }
}

QRT_INSTANTIATE_FOR_EVERY_ISA(WeightedLayerTest);

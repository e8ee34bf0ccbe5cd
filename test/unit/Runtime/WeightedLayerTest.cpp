//===- WeightedLayerTest.cpp - Linear layers and convolutions -------------===//

#include "Harness.h"

using namespace qrt::test;

/// Completes a layer whose window and groups are set.
static void randomize(Random &random, WeightedLayer &layer, const Shape &input,
                      int64_t columns) {
  layer.encoding = random.anyEncoding();
  layer.epilogue = random.epilogue();
  bool isInteger = layer.encoding.dtype != QRT_F32;
  Shape filter = {columns, layer.window.kernel[0], layer.window.kernel[1],
                  input[3] / layer.groups};
  layer.input = random.tensor(layer.encoding.dtype, input);
  layer.weight = random.tensor(isInteger ? QRT_I8 : QRT_F32, filter);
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

/// An integer linear layer with unit scales and constant operands.
static WeightedLayer constantLinear(qrt_encoding encoding, int64_t depth,
                                    double x, double w) {
  WeightedLayer layer;
  layer.encoding = encoding;
  layer.input = Tensor(encoding.dtype, {7, 1, 1, depth}, x);
  layer.weight = Tensor(QRT_I8, {3, 1, 1, depth}, w);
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
                            layer.rowScales.abi() != nullptr, layer.epilogue};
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
                            layer.groups, layer.epilogue};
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
      layer.rowScales = random.scales({rows, 1, 1}, 0.03f);
    checkLinear(layer);
  }
};
} // namespace

TEST_P(WeightedLayerTest, RandomLinears) {
  forSeeds(150, [&](Random &random) {
    int rows = random.extent(30), depth = random.extent(80);
    checkRandomLinear(random, rows, depth, random.extent(150));
  });
}

TEST_P(WeightedLayerTest, LinearsOfSeveralBlocksAndChunks) {
  forSeeds(6, [&](Random &random) {
    checkRandomLinear(random, 757, 9, 70);
    checkRandomLinear(random, 8, 2101, 80);
  });
}

TEST_P(WeightedLayerTest, RandomConvolutions) {
  forSeeds(150, [&](Random &random) {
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
  forSeeds(80, [&](Random &random) {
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
  for (double w : {127, -128}) {
    checkLinear(constantLinear(kUnsigned, 64, 255, w));
    checkLinear(constantLinear(kSigned, 64, 127, w));
    checkLinear(constantLinear(kSigned, 64, -128, w));
  }
}

TEST_P(WeightedLayerTest, SumsBeyondInt32) {
  // 65793 * 255 * 128 is the last such product that fits.
  for (int64_t depth : {65793, 65794})
    checkLinear(constantLinear(kUnsigned, depth, 255, -128));
  checkLinear(constantLinear({QRT_I8, 1, 127, -128, 127}, 70001, -128, -128));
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
  for (qrt_encoding output :
       {kFloat, qrt_encoding{QRT_I8, 0.1f, -9, -128, 127}}) {
    layer.epilogue = {kFloat, 1, 6, output};
    checkLinear(layer);
  }
}

QRT_INSTANTIATE_FOR_EVERY_ISA(WeightedLayerTest);

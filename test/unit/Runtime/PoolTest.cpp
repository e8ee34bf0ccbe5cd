//===- PoolTest.cpp - Max and average pooling -----------------------------===//

#include "Harness.h"

using namespace qrt::test;

static qrt_pool2d_desc randomPool(Random &random) {
  qrt_pool2d_desc desc = {sizeof(desc),         random.anyEncoding(),
                          random.window(),      float(random.between(1, 16)),
                          random.anyEncoding(), random.rounding()};
  for (int32_t &extent : desc.window.kernel)
    if (random.oneIn(6))
      extent = 0;
  return desc;
}

static Tensor randomImages(Random &random, qrt_dtype dtype) {
  return random.tensor(dtype, {random.extent(3), random.extent(14),
                               random.extent(14), random.extent(150)});
}

namespace {
class PoolTest : public EveryIsa {
protected:
  void checkAverage(const qrt_pool2d_desc &desc, const Tensor &input,
                    const Tensor &expected) {
    double tolerance = input.dtype != QRT_F32      ? 0
                       : expected.dtype == QRT_F32 ? 1e-4
                                                   : 1;
    expectResult(expected, tolerance,
                 [&](qrt_context *context, const qrt_tensor *output) {
                   return qrt_cpu_avg_pool2d(context, &desc, input.abi(),
                                             output);
                 });
  }
};
} // namespace

TEST_P(PoolTest, RandomMaxPools) {
  forSeeds(80, [&](Random &random) {
    qrt_pool2d_desc desc = randomPool(random);
    Tensor input = randomImages(random, desc.input.dtype);
    for (int64_t index = 0; input.dtype == QRT_F32 && index < input.size();
         index += 37)
      input.set(index, NAN);
    expectResult(referenceMaxPool(desc, input), 0,
                 [&](qrt_context *context, const qrt_tensor *output) {
                   return qrt_cpu_max_pool2d(context, &desc, input.abi(),
                                             output);
                 });
  });
}

TEST_P(PoolTest, RandomAveragePools) {
  forSeeds(80, [&](Random &random) {
    qrt_pool2d_desc desc = randomPool(random);
    Tensor input = randomImages(random, desc.input.dtype);
    checkAverage(desc, input, referenceAveragePool(desc, input));
  });
}

TEST_P(PoolTest, AverageBeyondInt32) {
  qrt_pool2d_desc desc = {sizeof(desc),
                          kUnsigned,
                          {{0, 0}, {1, 1}, {1, 1}, {0, 0}, {0, 0}},
                          1,
                          kFloat};
  contexts.erase(contexts.begin() + 1,
                 contexts.end()); // One output, one thread.
  checkAverage(desc, Tensor(QRT_U8, {1, 2910, 2910, 1}, 255),
               Tensor(QRT_F32, {1, 1, 1, 1}, 2910.0 * 2910 * 255));
  desc.input = kUnsigned16;
  for (int64_t width : {32768, 32769})
    checkAverage(desc, Tensor(QRT_U16, {1, 1, width, 1}, 65535),
                 Tensor(QRT_F32, {1, 1, 1, 1}, 65535.0 * width));
}

TEST_P(PoolTest, AverageRoundsTiesAsAsked) {
  qrt_pool2d_desc desc = {sizeof(desc),       kSigned, kOnePixel, 2, kSigned,
                          QRT_ROUND_TIES_AWAY};
  checkAverage(desc, Tensor(QRT_I8, {1, 1, 1, 3}, {1, -5, 3}),
               Tensor(QRT_I8, {1, 1, 1, 3}, {1, -3, 2}));
}

QRT_INSTANTIATE_FOR_EVERY_ISA(PoolTest);

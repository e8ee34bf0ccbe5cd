//===- NumberFormatTest.cpp - Choosing, encoding and decoding -------------===//

#include "Calibrate/Histogram.h"
#include "Numerics/Grid.h"
#include "Runtime/Common/Floats.h"
#include "gtest/gtest.h"

using namespace mlir;
using namespace mlir::qgraph;

static NumberFormat makeFormat(int64_t min, int64_t max,
                               bool symmetric = false) {
  NumberFormat format{max > UINT8_MAX ? 16U : 8U, min, max};
  format.symmetric = symmetric;
  return format;
}

TEST(NumberFormatTest, AgreesWithPyTorch) {
  // From MinMaxObserver and fake_quantize_per_tensor_affine in PyTorch 2.16.
  struct Case {
    NumberFormat format;
    Range range;
    float scale, zeroPoint;
    std::array<int, 8> codes;
  };
  const std::array<float, 8> values = {-9,    -1.3F, -0.2F, 0,
                                       0.11F, 0.9F,  2.7F,  9};
  // clang-format off
  const Case cases[] = {
      {makeFormat(-128, 127), {-1.3F, 2.7F}, 0.0156862754F, -45,
       {-128, -128, -58, -45, -38, 12, 127, 127}},
      {makeFormat(-128, 127), {0.5F, 6}, 0.0235294122F, -128,
       {-128, -128, -128, -128, -123, -90, -13, 127}},
      {makeFormat(-128, 127), {-4.1F, -1}, 0.0160784312F, 127,
       {-128, 46, 115, 127, 127, 127, 127, 127}},
      {makeFormat(-127, 127, true), {-4.1F, -1}, 0.0322834626F, 0,
       {-127, -40, -6, 0, 3, 28, 84, 127}},
      {makeFormat(0, 15), {-1.3F, 2.7F}, 0.266666681F, 5,
       {0, 0, 4, 5, 5, 8, 15, 15}},
      {makeFormat(-32768, 32767), {-1.3F, 2.7F}, 6.10360876e-05F, -11469,
       {-32768, -32768, -14746, -11469, -9667, 3276, 32767, 32767}}};
  // clang-format on
  for (const Case &expected : cases) {
    Grid grid = Grid::choose(expected.format, expected.range);
    EXPECT_EQ(grid.scale, expected.scale);
    EXPECT_EQ(grid.zeroPoint, expected.zeroPoint);
    for (auto [value, code] : llvm::zip_equal(values, expected.codes)) {
      EXPECT_EQ(grid.quantize(value), code);
      EXPECT_EQ(grid.encode(value), code);
    }
  }
}

TEST(NumberFormatTest, UnsignedSymmetricCodesHaveZeroInTheMiddle) {
  NumberFormat format = makeFormat(0, 15, /*symmetric=*/true);
  format.isDeclaredUnsigned = true;
  Grid grid = Grid::choose(format, {-3.75F, 1});
  EXPECT_EQ(grid.decode(8), 0);
  EXPECT_EQ(grid.getRange().low, -4);
  EXPECT_EQ(grid.getRange().high, 3.5F);
}

TEST(NumberFormatTest, TiesFollowTheRounding) {
  auto quantizeTies = [](Rounding rounding) {
    Grid grid{0.5F, 1, makeFormat(-128, 127)};
    grid.format.rounding = rounding;
    return std::vector{grid.quantize(-0.75F), grid.quantize(-0.25F),
                       grid.quantize(0.25F), grid.quantize(NAN)};
  };
  using Codes = std::vector<int64_t>;
  EXPECT_EQ(quantizeTies(Rounding::Even), (Codes{-1, 1, 1, 1}));
  EXPECT_EQ(quantizeTies(Rounding::Away), (Codes{-1, 0, 2, 1}));
  EXPECT_EQ(quantizeTies(Rounding::Shift), (Codes{0, 1, 2, 1}));
}

TEST(NumberFormatTest, Int32Saturates) {
  NumberFormat format = NumberFormat::forStorage(32, /*isUnsigned=*/false);
  EXPECT_EQ(format.quantize(INFINITY, 1, 0), INT32_MAX);
  EXPECT_EQ(format.quantize(-3e9F, 1, 0), INT32_MIN);
  EXPECT_EQ(format.quantize(0x1p30F, 1, 1), (1 << 30) + 1);
}

TEST(NumberFormatTest, ScalesRoundUpToTheirType) {
  NumberFormat format = makeFormat(-127, 127, /*symmetric=*/true);
  EXPECT_EQ(Grid::choose(format, {0, 0}).scale, 0x1p-100F);
  format.scaleType = ScaleType::PowerOfTwo;
  EXPECT_EQ(Grid::choose(format, {-127, 1}).scale, 1);
  EXPECT_EQ(Grid::choose(format, {-128, 1}).scale, 2);
  format.scaleType = ScaleType::F16;
  EXPECT_EQ(format.roundScaleUp(1), 1);
  EXPECT_EQ(format.roundScaleUp(1.0001), 1 + 0x1p-10);
  EXPECT_EQ(format.roundScaleUp(0x1.01p-20), 0x1.1p-20);
}

/// Decodes each code, and encodes it and the numbers around the tie after it.
static void compareWithLlvm(const llvm::fltSemantics &type,
                            float (*decode)(uint32_t),
                            uint16_t (*encode)(double)) {
  auto expectEncodes = [&](double value) {
    APFloat rounded(value);
    bool losesInfo = false;
    rounded.convert(type, APFloat::rmNearestTiesToEven, &losesInfo);
    ASSERT_EQ(encode(value), rounded.bitcastToAPInt().getZExtValue()) << value;
  };
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    double value = APFloat(type, APInt(16, bits)).convertToDouble();
    if (std::isnan(value)) {
      ASSERT_TRUE(std::isnan(decode(bits)));
      ASSERT_TRUE(std::isnan(decode(encode(value))));
      continue;
    }
    ASSERT_EQ(decode(bits), value);
    ASSERT_EQ(encode(value), bits);
    if (std::isinf(value))
      continue;
    // After the largest number, the step is the one before it.
    double next = decode(bits + 1);
    double step = std::isinf(next) ? value - decode(bits - 1) : next - value;
    double tie = value + step / 2;
    for (double near : {tie, std::nextafter(tie, 0), std::nextafter(tie, next)})
      expectEncodes(near);
  }
  expectEncodes(1e300);
  expectEncodes(-1e-300);
}

TEST(FloatsTest, HalvesAgreeWithLlvm) {
  compareWithLlvm(APFloat::IEEEhalf(), qrt::floatOfHalf, qrt::halfOfDouble);
  compareWithLlvm(APFloat::BFloat(), qrt::floatOfBFloat, qrt::bfloatOfDouble);
}

static std::vector<float> spreadEvenly(float limit) {
  std::vector<float> values;
  for (int index = -5000; index <= 5000; ++index)
    values.push_back(limit * float(index) / 5000);
  return values;
}

// For 15 levels and values spread evenly over [-a, a], the least squared error
// is at a step of 2a / 15.
TEST(RangeSearchTest, ClippingFindsTheBestStep) {
  NumberFormat format = makeFormat(-7, 7, /*symmetric=*/true);
  Range best = clipRange(spreadEvenly(7.5F), {}, {-7.5F, 7.5F}, format);
  EXPECT_NEAR(Grid::choose(format, best).scale, 1, 0.0125);
}

// The best free step is 1.05, which would be rounded up to 2. A step of 1 has
// less than a third of that error.
TEST(RangeSearchTest, KnowsThatScalesArePowersOfTwo) {
  MLIRContext context;
  context.loadDialect<QGraphDialect>();
  Range seen = {-7.9F, 7.9F};
  Histogram histogram;
  histogram.cover(seen.low, seen.high);
  histogram.add(spreadEvenly(seen.high));
  auto findScale = [&](bool powerOfTwo) {
    NumberFormat format = NumberFormat::get(SpecAttr::get(
        &context, IntegerType::get(&context, 8), -7, 7, /*symmetric=*/true,
        Granularity::Tensor, /*dynamic=*/false, "mse", powerOfTwo,
        Rounding::Even, /*group_size=*/0));
    return Grid::choose(format, findMseRange(histogram, seen, format)).scale;
  };
  EXPECT_NEAR(findScale(false), 2 * 7.9 / 15, 0.01);
  EXPECT_EQ(findScale(true), 1);
}

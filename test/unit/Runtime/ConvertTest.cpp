//===- ConvertTest.cpp - Element-wise conversions -------------------------===//

#include "Harness.h"

using namespace qrt::test;

namespace {
class ConvertTest : public EveryIsa {
protected:
  void checkQuantize(const qrt_encoding &encoding, const Tensor &input,
                     const Tensor &expected, int32_t rounding = 0) {
    qrt_convert_desc desc = {sizeof(desc), encoding, rounding};
    expectResult(expected, 0,
                 [&](qrt_context *context, const qrt_tensor *output) {
                   return qrt_cpu_quantize(context, &desc, input.abi(), output);
                 });
  }

  void checkRows(const Tensor &input, const Tensor &expected,
                 const Tensor &expectedScales) {
    expectResult(
        expected, 0, [&](qrt_context *context, const qrt_tensor *output) {
          Tensor scales(QRT_F32, expectedScales.shape);
          qrt_status status =
              qrt_cpu_quantize_rows(context, input.abi(), output, scales.abi());
          EXPECT_TRUE(matches(scales, expectedScales));
          return status;
        });
  }
};
} // namespace

TEST_P(ConvertTest, RandomRoundTrips) {
  forSeeds(40, [&](Random &random) {
    qrt_convert_desc desc = {sizeof(desc), random.integerEncoding(),
                             random.rounding()};
    desc.encoding.scale /= 4;
    Tensor input =
        random.tensor(QRT_F32, {random.extent(random.oneIn(4) ? 100000 : 200)});
    Tensor bytes(desc.encoding.dtype, input.shape), decoded = input;
    for (int64_t index = 0; index < input.size(); ++index) {
      bytes.set(index,
                encode(float(input[index]), desc.encoding, desc.rounding));
      decoded.set(index, decode(bytes[index], desc.encoding));
    }
    checkQuantize(desc.encoding, input, bytes, desc.rounding);
    expectResult(
        decoded, 0, [&](qrt_context *context, const qrt_tensor *output) {
          return qrt_cpu_dequantize(context, &desc, bytes.abi(), output);
        });
  });
}

TEST_P(ConvertTest, TiesAndNonFiniteValues) {
  // The zero point is odd, so adding it before rounding would break the ties.
  Tensor input(QRT_F32, {45},
               {0.5, 1.5, 2.5, -0.5, -1.5, NAN, INFINITY, -INFINITY, 1e30});
  checkQuantize({QRT_I8, 1, 3, -100, 100}, input,
                Tensor(QRT_I8, {45}, {3, 5, 5, 3, 1, 3, 100, -100, 100}));
  checkQuantize(
      {QRT_U8, 1, 201, 0, 255}, input,
      Tensor(QRT_U8, {45}, {201, 203, 203, 201, 199, 201, 255, 0, 255}));
  checkQuantize({QRT_I16, 1, 3, -30000, 30000}, input,
                Tensor(QRT_I16, {45}, {4, 5, 6, 2, 1, 3, 30000, -30000, 30000}),
                QRT_ROUND_TIES_AWAY);
}

TEST_P(ConvertTest, EveryTieAndItsNeighbors) {
  for (qrt_encoding type : {kSigned, kUnsigned16})
    for (qrt_encoding encoding : withExtremeZeroPoints(type))
      for (float scale : {1.0f, 41.0f}) {
        encoding.scale = scale;
        std::vector<double> values;
        for (int q = type.min - 1; q <= type.max; ++q) {
          float tie = (float(q - encoding.zero_point) + 0.5f) * scale;
          values.insert(values.end(), {std::nextafter(tie, -INFINITY), tie,
                                       std::nextafter(tie, INFINITY)});
        }
        Tensor input(QRT_F32, {int64_t(values.size())}, values);
        Tensor expected(encoding.dtype, input.shape);
        for (int32_t rounding = 0; rounding < 4; ++rounding) {
          for (size_t index = 0; index < values.size(); ++index)
            expected.set(index,
                         encode(float(values[index]), encoding, rounding));
          checkQuantize(encoding, input, expected, rounding);
        }
      }
}

TEST_P(ConvertTest, RandomLookups) {
  forSeeds(40, [&](Random &random) {
    auto byteType = [&] { return random.oneIn(2) ? QRT_I8 : QRT_U8; };
    Tensor table = random.tensor(byteType(), {256});
    Shape shape = {random.extent(3),
                   random.extent(random.oneIn(4) ? 100000 : 200)};
    Tensor input = random.tensor(byteType(), shape);
    Tensor expected(byteType(), shape);
    for (int64_t index = 0, size = input.size(); index < size; ++index) {
      int entry = int(table[int(input[index]) & 255]);
      expected.set(index,
                   expected.dtype == QRT_I8 ? int8_t(entry) : uint8_t(entry));
    }
    expectResult(
        expected, 0, [&](qrt_context *context, const qrt_tensor *output) {
          return qrt_cpu_lookup(context, input.abi(), table.abi(), output);
        });
  });
}

TEST_P(ConvertTest, RandomTransposes) {
  forSeeds(40, [&](Random &random) {
    constexpr qrt_dtype kTypes[] = {QRT_I8, QRT_I16, QRT_F32};
    int64_t batch = random.extent(3), rows = random.extent(150),
            columns = random.extent(150);
    Tensor input =
        random.tensor(kTypes[random.between(0, 2)], {batch, rows, columns});
    Tensor expected(input.dtype, {batch, columns, rows});
    for (int64_t index = 0; index < input.size(); ++index)
      expected.set((index / columns / rows * columns + index % columns) * rows +
                       index / columns % rows,
                   input[index]);
    expectResult(expected, 0,
                 [&](qrt_context *context, const qrt_tensor *output) {
                   return qrt_cpu_transpose(context, input.abi(), output);
                 });
  });
}

TEST_P(ConvertTest, RandomRows) {
  forSeeds(60, [&](Random &random) {
    Tensor input = random.tensor(
        QRT_F32, {random.extent(3), random.extent(80), random.extent(300)});
    Tensor bytes(QRT_I8, input.shape),
        scales(QRT_F32, {input.shape[0], input.shape[1]});
    int64_t width = input.shape[2];
    for (int64_t row = 0; row < scales.size(); ++row) {
      float largest = 0;
      for (int64_t index = row * width; index < (row + 1) * width; ++index)
        largest = std::max(largest, std::abs(float(input[index])));
      qrt_encoding encoding = {QRT_I8, std::max(largest / 127, 0x1p-100f), 0,
                               -127, 127};
      scales.set(row, encoding.scale);
      for (int64_t index = row * width; index < (row + 1) * width; ++index)
        bytes.set(index, encode(float(input[index]), encoding));
    }
    checkRows(input, bytes, scales);
  });
}

TEST_P(ConvertTest, ZeroTinyAndNonFiniteRows) {
  checkRows(
      Tensor(QRT_F32, {5, 2}, {0, 0, 1e-42, 0, NAN, 1, 1, -INFINITY, -254, 3}),
      Tensor(QRT_I8, {5, 2}, {0, 0, 0, 0, 0, 0, 0, 0, -127, 2}),
      Tensor(QRT_F32, {5}, {0x1p-100, 0x1p-100, NAN, NAN, 2}));
}

QRT_INSTANTIATE_FOR_EVERY_ISA(ConvertTest);

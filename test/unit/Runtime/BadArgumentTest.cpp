//===- BadArgumentTest.cpp - Calls that must be refused -------------------===//

#include "Harness.h"
#include "PackedReference.h"

#include <cstring>

using namespace qrt::test;

namespace {
/// Holds the arguments of valid calls, which each test spoils.
class BadArgument : public testing::Test {
protected:
  qrt_status prepareLinear() {
    qrt_layer *prepared = nullptr;
    qrt_status status = qrt_cpu_linear_prepare(
        context, &linear, weight.abi(), scales.abi(), bias.abi(), &prepared);
    layer.reset(prepared);
    return status;
  }

  qrt_status runLinear(const qrt_tensor *input, const Tensor &rowScales = {},
                       const Tensor &residual = {}) {
    return qrt_cpu_linear(context, layer.get(), input, rowScales.abi(),
                          residual.abi(), output.abi());
  }

  void expectRefusal(qrt_status status, const std::string &fragment) {
    EXPECT_EQ(status, QRT_INVALID_ARGUMENT);
    std::string message = qrt_cpu_context_error(context);
    EXPECT_NE(message.find(fragment), std::string::npos) << message;
  }

  ContextPtr owner = createContext("", 1);
  qrt_context *context = owner.get();
  LayerPtr layer{nullptr, qrt_cpu_layer_destroy};
  qrt_linear_desc linear = {sizeof(linear), kSigned, 0, kPlainFloat};
  Tensor weight{QRT_I8, {3, 4}}, scales{QRT_F32, {3}}, bias;
  Tensor input{QRT_I8, {2, 4}}, output{QRT_F32, {2, 3}};
};

class BadPackedArgument : public BadArgument {
protected:
  void expectSpoiled(Tensor PackedMatrix::*member, const Tensor &value,
                     const std::string &fragment) {
    PackedMatrix spoiled = matrix;
    spoiled.*member = value;
    expectRefusal(spoiled.prepare(context, layer), fragment);
    EXPECT_EQ(layer, nullptr);
  }

  qrt_status runPacked() {
    return qrt_cpu_packed_linear(context, layer.get(), &linear, input.abi(),
                                 rowScales.abi(), bias.abi(), nullptr,
                                 output.abi());
  }

  qrt_status readRows(const Tensor &indices) {
    return qrt_cpu_packed_rows(context, layer.get(), indices.abi(),
                               Tensor(QRT_F32, {2, 4}).abi());
  }

  Random random{0};
  PackedMatrix matrix{random, 3, {{4, 3}, {2, 1}}};
  Tensor rowScales;
};
} // namespace

TEST_F(BadArgument, Encodings) {
  const std::pair<qrt_encoding, const char *> cases[] = {
      {{QRT_F16, 1, 0, 0, 0}, "to be f32, i8, ui8, i16 or ui16, but got f16"},
      {{QRT_I8, 0, 0, -128, 127}, "positive and normal, but got 0"},
      {{QRT_I8, NAN, 0, -128, 127}, "positive and normal"},
      {{QRT_I8, 3e38f, 0, -128, 127}, "positive and normal"},
      {{QRT_I8, 1, 128, -128, 127}, "zero point in [-128, 127], but got 128"},
      {{QRT_U16, 1, 65536, 0, 65535}, "zero point in [0, 65535]"},
      {{QRT_I16, 1, 0, 0, 32768}, "range within [-32768, 32767]"},
      {{QRT_U8, 1, 0, -1, 255}, "range within [0, 255], but got [-1, 255]"}};
  for (auto [encoding, message] : cases) {
    linear.epilogue.output = encoding;
    expectRefusal(prepareLinear(), message);
  }
  linear.epilogue = {kAbsent, 1, 0, kFloat};
  expectRefusal(prepareLinear(), "ordered clamp bounds");
}

TEST_F(BadArgument, DescriptorSize) {
  struct {
    qrt_convert_desc desc;
    int32_t later;
  } grown = {{sizeof(grown), kSigned}, 0};
  Tensor floats(QRT_F32, input.shape);
  auto quantize = [&] {
    return qrt_cpu_quantize(context, &grown.desc, floats.abi(), input.abi());
  };
  EXPECT_EQ(quantize(), QRT_OK);
  grown.later = 1;
  EXPECT_EQ(quantize(), QRT_UNSUPPORTED);
  grown.desc.size = 4;
  expectRefusal(quantize(), "descriptor size");
}

TEST_F(BadArgument, RoundingIsCheckedUnlessTheDescriptorEndsBeforeIt) {
  auto check = [&](auto desc, auto call) {
    desc.size = sizeof(desc);
    desc.rounding = 4;
    expectRefusal(call(&desc), "QRT_ROUND flags, but got 4");
    desc.size = offsetof(decltype(desc), rounding);
    std::vector<char> old(desc.size);
    std::memcpy(old.data(), &desc, desc.size);
    EXPECT_EQ(call(&desc), QRT_OK);
    EXPECT_EQ(call(reinterpret_cast<decltype(&desc)>(old.data())), QRT_OK);
    --desc.size;
    expectRefusal(call(&desc), "descriptor size");
  };
  Tensor bytes(QRT_I8, {1, 1, 1, 1}), floats(QRT_F32, bytes.shape);
  auto prepareWith = [&](auto prepare, const Shape &shape) {
    return [&, prepare, shape](auto *desc) {
      qrt_layer *prepared;
      qrt_status status = prepare(context, desc, Tensor(QRT_I8, shape).abi(),
                                  scales.abi(), nullptr, &prepared);
      layer.reset(prepared);
      return status;
    };
  };
  auto runWith = [&](auto run, const Tensor &from, Tensor to) {
    return [&, run, to](auto *desc) {
      return run(context, desc, from.abi(), to.abi());
    };
  };
  check(linear, prepareWith(qrt_cpu_linear_prepare, {3, 4}));
  check(qrt_conv2d_desc{0, kSigned, kOnePixel, 1, kPlainFloat},
        prepareWith(qrt_cpu_conv2d_prepare, {3, 1, 1, 4}));
  qrt_pool2d_desc pool = {0, kSigned, kOnePixel, 1, kFloat};
  check(pool, runWith(qrt_cpu_max_pool2d, bytes, bytes));
  check(pool, runWith(qrt_cpu_avg_pool2d, bytes, floats));
  check(qrt_convert_desc{0, kSigned}, runWith(qrt_cpu_quantize, floats, bytes));
  check(qrt_convert_desc{0, kSigned},
        runWith(qrt_cpu_dequantize, bytes, floats));
  bytes.shape = floats.shape = {1, 1, 1};
  check(qrt_matmul_desc{0, kSigned, kSigned, kPlainFloat}, [&](auto *desc) {
    return qrt_cpu_matmul(context, desc, bytes.abi(), bytes.abi(), nullptr,
                          floats.abi());
  });
}

TEST_F(BadArgument, RhsLayout) {
  qrt_matmul_desc desc = {sizeof(desc), kFloat, kFloat, kPlainFloat};
  auto multiply = [&](int32_t layout, const Shape &rhs, const Shape &result) {
    desc.rhs_layout = layout;
    return qrt_cpu_matmul(context, &desc, Tensor(QRT_F32, {1, 2, 3}).abi(),
                          Tensor(QRT_F32, rhs).abi(), nullptr,
                          Tensor(QRT_F32, result).abi());
  };
  constexpr int32_t kBoth = QRT_RHS_TRANSPOSED | QRT_RHS_PREFIX;
  expectRefusal(multiply(4, {1, 3, 4}, {1, 2, 4}), "QRT_RHS flags, but got 4");
  expectRefusal(multiply(0, {1, 5, 4}, {1, 2, 4}), "rhs to be 1x3x?xf32");
  expectRefusal(multiply(kBoth, {1, 3, 4}, {1, 2, 3}), "rhs to be 1x?x3xf32");
  expectRefusal(multiply(QRT_RHS_TRANSPOSED, {1, 5, 3}, {1, 2, 4}),
                "output to be 1x2x5xf32");
  expectRefusal(multiply(QRT_RHS_PREFIX, {1, 2, 4}, {1, 2, 4}),
                "at least 3, but got 1x2x4xf32");
  expectRefusal(multiply(kBoth, {1, 3, 3}, {1, 2, 4}), "at least 4");
  expectRefusal(multiply(kBoth, {1, 4, 3}, {2, 4}), "output to be 1x2x?xf32");

  // A descriptor that ends before the layout still has its rounding flags.
  desc.size = offsetof(qrt_matmul_desc, rhs_layout);
  EXPECT_EQ(multiply(4, {1, 3, 4}, {1, 2, 4}), QRT_OK);
  desc.rounding = 4;
  expectRefusal(multiply(0, {1, 3, 4}, {1, 2, 4}), "QRT_ROUND flags");
}

TEST_F(BadArgument, Lookup) {
  Tensor table(QRT_U8, {256});
  auto lookUp = [&](const Tensor &from, const Tensor &entries,
                    const Tensor &to) {
    return qrt_cpu_lookup(context, from.abi(), entries.abi(), to.abi());
  };
  expectRefusal(lookUp(output, table, input),
                "input to hold i8 or ui8, but got 2x3xf32");
  expectRefusal(lookUp(input, {}, input), "expected table, but got null");
  expectRefusal(lookUp(input, Tensor(QRT_I16, {256}), input), "table to hold");
  expectRefusal(lookUp(input, weight, input), "table to be 256xi8");
  expectRefusal(lookUp(input, table, output), "output to hold");
  expectRefusal(lookUp(input, table, weight), "output to be 2x4xi8");
  EXPECT_EQ(qrt_cpu_lookup(nullptr, input.abi(), table.abi(), input.abi()),
            QRT_INVALID_ARGUMENT);
}

TEST_F(BadArgument, Transpose) {
  Tensor floats(QRT_F32, {1, 2, 3}), longs(QRT_I64, {1, 2, 2});
  expectRefusal(qrt_cpu_transpose(context, floats.abi(), floats.abi()),
                "output to be 1x3x2xf32");
  expectRefusal(qrt_cpu_transpose(context, longs.abi(), longs.abi()),
                "up to 32 bits an element, but got 1x2x2xi64");
}

TEST_F(BadArgument, ShortWeights) {
  weight = Tensor(QRT_I16, {3, 4}, {255, -255});
  EXPECT_EQ(prepareLinear(), QRT_OK);
  for (int value : {256, -256, -32768}) {
    weight.set(11, value);
    expectRefusal(prepareLinear(), "weights in [-255, 255], but got " +
                                       std::to_string(value) + " at index 11");
  }
}

TEST_F(BadArgument, Weights) {
  bias = Tensor(QRT_I32, {2});
  expectRefusal(prepareLinear(),
                "linear: expected bias to be 3xi32, but got 2xi32");
  bias = {};
  scales.set(1, -1);
  expectRefusal(prepareLinear(), "but got -1 for channel 1");
  scales = {};
  expectRefusal(prepareLinear(), "expected weight scales, but got null");
  linear.input = kFloat;
  expectRefusal(prepareLinear(),
                "expected weight to be ?x?xf32, but got 3x4xi8");
  EXPECT_EQ(layer, nullptr);
}

TEST_F(BadArgument, LinearOperands) {
  expectRefusal(runLinear(input.abi()), "expected a layer");
  ASSERT_EQ(prepareLinear(), QRT_OK);
  expectRefusal(runLinear(nullptr), "expected input, but got null");
  expectRefusal(runLinear(Tensor(QRT_U8, {2, 4}).abi()),
                "expected input to hold i8");
  expectRefusal(runLinear(Tensor(QRT_I8, {}).abi()), "rank of at least 1");
  expectRefusal(runLinear(Tensor(QRT_I8, {2, 5}).abi()),
                "to be 2x4xi8, but got 2x5xi8");
  expectRefusal(runLinear(Tensor(QRT_I8, {9, 4}).abi()),
                "expected output to be 9x3xf32");
  expectRefusal(runLinear(input.abi(), Tensor(QRT_F32, {2})),
                "expected no row scales");
  expectRefusal(runLinear(input.abi(), {}, Tensor(QRT_F32, {2, 3})),
                "expected no residual");
  expectRefusal(
      qrt_cpu_conv2d(context, layer.get(), input.abi(), nullptr, output.abi()),
      "qrt_cpu_conv2d_prepare");
  EXPECT_EQ(qrt_cpu_linear(nullptr, layer.get(), input.abi(), nullptr, nullptr,
                           output.abi()),
            QRT_INVALID_ARGUMENT);
}

TEST_F(BadArgument, MalformedTensors) {
  ASSERT_EQ(prepareLinear(), QRT_OK);
  char *data = static_cast<char *>(input.abi()->data);
  const std::pair<qrt_tensor, const char *> cases[] = {
      {{nullptr, QRT_I8, 2, {2, 4}}, "to have data"},
      {{data, QRT_I8, 9, {}}, "rank in [0, 8]"},
      {{data, 99, 2, {2, 4}}, "element type"},
      {{data, QRT_I8, 2, {-2, 4}}, "negative extent"},
      {{data, QRT_I8, 3, {INT64_MAX, INT64_MAX, 0}}, "too large"},
      {{data + 1, QRT_F32, 1, {1}}, "aligned to 4 bytes"}};
  for (const auto &[tensor, message] : cases)
    expectRefusal(runLinear(&tensor), message);
}

TEST_F(BadArgument, Convolution) {
  qrt_conv2d_desc desc = {sizeof(desc), kSigned, kOnePixel, 2, kPlainFloat};
  weight.shape = {3, 1, 1, 4};
  qrt_layer *prepared;
  auto prepare = [&] {
    return qrt_cpu_conv2d_prepare(context, &desc, weight.abi(), scales.abi(),
                                  nullptr, &prepared);
  };
  expectRefusal(prepare(), "divides the 3 output channels, but got 2");
  desc.window.kernel[1] = 3;
  expectRefusal(prepare(), "expected weight to be ?x1x3x?xi8");
  desc.window.stride[0] = 0;
  expectRefusal(prepare(), "stride of at least 1, but got [0, 1]");
}

TEST_F(BadArgument, Matmul) {
  qrt_matmul_desc desc = {sizeof(desc), kSigned, kSigned, kPlainFloat};
  Tensor lhs(QRT_I8, {1, 2, 4}), rhs(QRT_I8, {1, 5, 3});
  auto multiply = [&] {
    return qrt_cpu_matmul(context, &desc, lhs.abi(), rhs.abi(), nullptr,
                          output.abi());
  };
  expectRefusal(multiply(), "expected rhs to be 1x4x?xi8, but got 1x5x3xi8");
  lhs.shape = {0, 1, int64_t(1) << 31};
  rhs.shape = {0, int64_t(1) << 31, 1};
  expectRefusal(multiply(), "inner extent of at most 2147483647");
  desc.rhs = kFloat;
  expectRefusal(multiply(), "rhs encoding to be an integer one, but got f32");
  std::swap(desc.lhs, desc.rhs);
  expectRefusal(multiply(), "rhs encoding to be f32, but got i8");
}

TEST_F(BadArgument, Pooling) {
  qrt_pool2d_desc desc = {sizeof(desc), kSigned, kOnePixel, 0, kFloat};
  input.shape = {1, 1, 2, 4};
  expectRefusal(qrt_cpu_avg_pool2d(context, &desc, input.abi(), output.abi()),
                "divisor");
  expectRefusal(qrt_cpu_max_pool2d(context, &desc, input.abi(), output.abi()),
                "expected output to be 1x1x2x4xi8");
  desc.window.pad_after[0] = desc.window.pad_after[1] = INT32_MAX;
  expectRefusal(qrt_cpu_max_pool2d(context, &desc, input.abi(), output.abi()),
                "too large once padded");
}

TEST_F(BadPackedArgument, Groups) {
  const std::pair<std::vector<double>, const char *> cases[] = {
      {{0, 3, 2, 1}, "1 to 8 bits, but got 0 in group 0"},
      {{4, 3, 9, 1}, "1 to 8 bits, but got 9 in group 1"},
      {{4, 3, 2, -1}, "no negative size, but got -1 in group 1"},
      {{4, 5, 2, 1}, "add up to 4 bytes a row, but the codes have 3"},
      {{8, INT32_MAX, 8, 1}, "add up to less than 2^31"}};
  for (const auto &[table, message] : cases)
    expectSpoiled(&PackedMatrix::groups, {QRT_I32, {2, 2}, table}, message);
  expectSpoiled(&PackedMatrix::groups, {QRT_I32, {4}}, "groups to be ?x2xi32");
  expectSpoiled(&PackedMatrix::groups, {}, "expected groups, but got null");
  expectSpoiled(&PackedMatrix::codes, {}, "expected codes, but got null");
  expectSpoiled(&PackedMatrix::codes, {QRT_I16, {3, 3}}, "codes to be ?x?xui8");
}

TEST_F(BadPackedArgument, ScalesAndZeroPoints) {
  expectSpoiled(&PackedMatrix::zeroPoints, {QRT_U8, {3}}, "to be 3x2xui8");
  matrix.scaleType = QRT_F32;
  expectSpoiled(&PackedMatrix::scales, {QRT_F32, {2, 3}}, "to be 3x2xf32");
  expectSpoiled(&PackedMatrix::scales, {QRT_F32, {3, 2}, {1, 1, 1, NAN}},
                "finite scales, but that of row 1 and group 1 is not");
  matrix.scaleType = QRT_F16;
  expectSpoiled(&PackedMatrix::scales, {QRT_U16, {3, 2}, 0xfc00}, "finite");
  matrix.scaleType = QRT_BF16;
  expectSpoiled(&PackedMatrix::scales, {QRT_U16, {3, 2}, 0x7f80}, "finite");
  matrix.scaleType = QRT_U16;
  expectSpoiled(&PackedMatrix::scales, {QRT_U16, {3, 2}}, "f32, f16 or bf16");
}

TEST_F(BadPackedArgument, Permutations) {
  const std::pair<std::vector<double>, const char *> cases[] = {
      {{0, 1, 1, 3}, "permutation of 4 columns, but got 1 again at position 2"},
      {{0, 1, 2, 4}, "got 4 at position 3"},
      {{-1, 1, 2, 3}, "got -1 at position 0"}};
  for (const auto &[order, message] : cases)
    expectSpoiled(&PackedMatrix::permutation, {QRT_I32, {4}, order}, message);
  expectSpoiled(&PackedMatrix::permutation, {QRT_I32, {5}}, "to be 4xi32");
}

TEST_F(BadPackedArgument, KindsOfLayer) {
  const char *message = "a layer from qrt_cpu_packed_prepare";
  expectRefusal(runPacked(), message);
  ASSERT_EQ(prepareLinear(), QRT_OK);
  expectRefusal(runPacked(), message);
  expectRefusal(readRows({QRT_I64, {2}, 0}), message);
  expectRefusal(qrt_cpu_reconstruct(context, layer.get(), output.abi()),
                message);
  ASSERT_EQ(matrix.prepare(context, layer), QRT_OK);
  expectRefusal(runLinear(input.abi()), "a layer from qrt_cpu_linear_prepare");
}

TEST_F(BadPackedArgument, Calls) {
  ASSERT_EQ(matrix.prepare(context, layer), QRT_OK);
  const char *message = "f32, or i8 with row scales and the zero point 0";
  expectRefusal(runPacked(), message);
  linear.has_row_scales = 1;
  for (qrt_encoding encoding : {kUnsigned, {QRT_I8, 1, 1, -128, 127}}) {
    linear.input = encoding;
    expectRefusal(runPacked(), message);
  }
  linear.input = kSigned;
  expectRefusal(runPacked(), "expected row scales");
  rowScales = {QRT_F32, {2}};
  EXPECT_EQ(runPacked(), QRT_OK);
  bias = {QRT_I32, {3}};
  expectRefusal(runPacked(), "bias to be 3xf32");
  input = {QRT_I8, {2, 5}};
  expectRefusal(runPacked(), "input to be 2x4xi8");
  expectRefusal(qrt_cpu_reconstruct(context, layer.get(), output.abi()),
                "output to be 3x4xf32");
}

TEST_F(BadPackedArgument, Indices) {
  ASSERT_EQ(matrix.prepare(context, layer), QRT_OK);
  expectRefusal(readRows({QRT_I32, {2}, 0}), "indices to hold i64");
  expectRefusal(readRows({QRT_I64, {3}, 0}), "output to be 3x4xf32");
  expectRefusal(readRows({QRT_I64, Shape(QRT_MAX_RANK, 1), 0}), "rank below 8");
  for (double index : {-1.0, 0x1p32, 3.0})
    EXPECT_EQ(readRows({QRT_I64, {2}, index}), QRT_MODEL_ERROR);
  EXPECT_STREQ(qrt_cpu_context_error(context),
               "packed_rows: index 3 is out of range for 3 rows");
}

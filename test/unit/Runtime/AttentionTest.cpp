//===- AttentionTest.cpp - Fused attention, and coded rows ----------------===//

#include "Harness.h"

#include <bitset>
#include <cfloat>
#include <cstring>

using namespace qrt::test;

namespace {
/// Keys or values, as they are stored and as the numbers that they stand for.
struct Rows {
  Tensor stored, numbers;
};

/// Reads coded rows by the equations of qrt/qrt.h.
Tensor decodeRows(const Tensor &coded, int bits) {
  int64_t bytes = coded.shape.back(), width = (bytes - 4) * 8 / bits;
  int64_t order = width & -width;
  Shape shape = coded.shape;
  shape.back() = width;
  Tensor numbers(QRT_F32, shape);
  for (int64_t row = 0; row < coded.size() / bytes; ++row) {
    const auto *codes = static_cast<int8_t *>(coded.abi()->data) + row * bytes;
    float scale;
    std::memcpy(&scale, codes + bytes - 4, 4);
    for (int64_t i = 0; i < width; ++i) {
      int sum = 0;
      for (int64_t j = i - i % order; j < i - i % order + order; ++j) {
        int nibble = ((codes[j / 2] >> j % 2 * 4 & 15) ^ 8) - 8;
        int integer = bits == 8 ? codes[j] : 2 * nibble + 1;
        bool isNegative = std::bitset<16>(i & j & (order - 1)).count() % 2;
        sum += isNegative ? -integer : integer;
      }
      numbers.set(row * width + i, double(sum) * scale / double(order));
    }
  }
  return numbers;
}

struct Case {
  qrt_attention_desc desc = {sizeof(desc), 1, 0, -INFINITY, 0, 0, {}, 0,
                             kFloat,       0, 0, 0,         1};
  Tensor queries, biases[2], bounds;
  Rows keys, values;
  int64_t length = 0;

  double bias(int64_t matrix, int64_t row, int64_t key) const {
    auto find = [&](const Tensor &tensor, int repeats) {
      int64_t own = matrix / std::max(repeats, 1) % tensor.shape[0];
      return (own * tensor.shape[1] + row % tensor.shape[1]) * tensor.shape[2];
    };
    float sum = 0;
    for (int term : {0, 1})
      if (biases[term].abi())
        sum += float(
            biases[term][find(biases[term], desc.bias_repeats[term]) + key]);
    if (!bounds.abi())
      return std::max(sum, desc.hidden);
    int64_t at = find(bounds, desc.bounds_repeats);
    bool isInside = bounds[at] <= double(key) && double(key) <= bounds[at + 1];
    return isInside ? std::max(sum, desc.hidden) : desc.hidden;
  }

  const float *row(const Rows &rows, int64_t matrix, int64_t key) const {
    const Shape &shape = rows.numbers.shape;
    return static_cast<float *>(rows.numbers.abi()->data) +
           (matrix / (queries.shape[0] / shape[0]) * shape[1] + key) * shape[2];
  }

  /// All scores, their softmax, and the weighted sum, in doubles.
  Tensor expected() const {
    int64_t rows = queries.shape[1], depth = queries.shape[2];
    int64_t width = values.numbers.shape[2];
    Tensor output(desc.output.dtype, {queries.shape[0], rows, width});
    for (int64_t index = 0; index < queries.shape[0] * rows; ++index) {
      std::vector<double> scores, sums(width);
      double maximum = -INFINITY, total = 0;
      for (int64_t key = 0; key < length; ++key) {
        const float *numbers = row(keys, index / rows, key);
        double score = 0;
        for (int64_t d = 0; d < depth; ++d)
          score += (queries[index * depth + d] - desc.query_zero_point) *
                   numbers[d] * desc.scale;
        if (desc.cap != 0)
          score = desc.cap * std::tanh(score / desc.cap);
        scores.push_back(score + bias(index / rows, index % rows, key));
        maximum = std::max(maximum, scores.back());
      }
      for (double &score : scores)
        total += score = std::exp(score - maximum);
      if (queries.dtype != QRT_F32)
        for (double &score : scores)
          score = std::nearbyint(score * 255) / 255 * desc.value_scale;
      for (int64_t key = 0; key < length; ++key) {
        const float *numbers = row(values, index / rows, key);
        for (int64_t column = 0; column < width; ++column)
          sums[column] += scores[key] / total * numbers[column];
      }
      for (int64_t column = 0; column < width; ++column)
        output.set(index * width + column,
                   output.dtype == QRT_F32
                       ? sums[column]
                       : encode(float(sums[column]), desc.output));
    }
    return output;
  }

  qrt_status run(qrt_context *context, const qrt_tensor *output) const {
    return qrt_cpu_attention(context, &desc, queries.abi(), keys.stored.abi(),
                             values.stored.abi(), biases[0].abi(),
                             biases[1].abi(), bounds.abi(), output);
  }
};

class AttentionTest : public EveryIsa {
protected:
  Tensor encodeRows(const Tensor &numbers, int bits) {
    Shape shape = numbers.shape;
    shape.back() = shape.back() * bits / 8 + 4;
    Tensor coded(QRT_I8, shape);
    qrt_coded_rows_desc desc = {sizeof(desc), bits};
    EXPECT_EQ(qrt_cpu_encode_rows(contexts.back().get(), &desc, numbers.abi(),
                                  coded.abi()),
              QRT_OK);
    return coded;
  }

  /// The rows from `length` on hold NaN.
  Rows makeRows(Random &random, const Shape &shape, int64_t length, int bits) {
    Tensor numbers = random.tensor(QRT_F32, shape), halves(QRT_F16, shape);
    for (int64_t at = 0; at < numbers.size(); ++at) {
      if (bits == 16) {
        int exponent = random.between(-3, -1),
            fraction = random.between(0, 1023);
        int sign = random.between(0, 1);
        halves.set(at, sign << 15 | (exponent + 15) << 10 | fraction);
        numbers.set(
            at, std::ldexp((1 - 2 * sign) * (1024 + fraction), exponent - 10));
      }
      if (at / shape[2] % shape[1] >= length) {
        numbers.set(at, NAN);
        halves.set(at, 0x7e00);
      }
    }
    if (bits >= 16)
      return {bits == 16 ? halves : numbers, numbers};
    Tensor coded = encodeRows(numbers, bits);
    return {coded, decodeRows(coded, bits)};
  }

  /// `shape` is that of the queries.
  Case makeCase(Random &random, const Shape &shape, int64_t length,
                int64_t capacity, int keyBits = 32, int valueBits = 32) {
    Case c;
    c.length = length;
    c.desc.key_bits = keyBits;
    c.desc.value_bits = valueBits;
    c.queries = random.tensor(QRT_F32, shape);
    int64_t groups = shape[0] % 2 == 0 && random.oneIn(2) ? 2 : shape[0];
    int64_t width = random.oneIn(2) ? shape[2] : 2 * random.between(1, 20);
    c.keys = makeRows(random, {groups, capacity, shape[2]}, length, keyBits);
    c.values = makeRows(random, {groups, capacity, width}, length, valueBits);
    return c;
  }

  /// Runs of hidden keys, perhaps among other numbers.
  static Tensor makeBias(Random &random, const Shape &shape, float hidden) {
    Tensor bias = random.oneIn(3) ? random.tensor(QRT_F32, shape)
                                  : Tensor(QRT_F32, shape, 0.0);
    int length = int(shape[2]), start = random.between(-length, length / 2);
    int end = random.between(length / 2, 3 * length / 2);
    for (int64_t at = 0; at < bias.size(); ++at)
      if (at % length < start || at % length >= end - at / length % 7)
        bias.set(at, hidden);
    return bias;
  }

  void check(const Case &c) { check(c, c.expected()); }
  void check(const Case &c, const Tensor &expected) {
    double tolerance = c.desc.output.dtype != QRT_F32 ? 1
                       : c.desc.key_bits < 16         ? 2e-4
                                                      : 4e-6;
    expectResult(expected, tolerance,
                 [&](qrt_context *context, const qrt_tensor *output) {
                   return c.run(context, output);
                 });
  }

  /// Enough queries and keys to be rounded, which `product_bits` allows.
  Case makeRoundedCase(Random &random, int64_t depth) {
    int64_t length = random.between(100, 300);
    Case c =
        makeCase(random, {2, random.between(48, 140), depth}, length, length);
    c.desc.product_bits = 8;
    return c;
  }

  /// Expects the same bits from each context.
  Tensor compute(const Case &c) {
    Tensor output(QRT_F32, {c.queries.shape[0], c.queries.shape[1],
                            c.values.numbers.shape[2]});
    EXPECT_EQ(c.run(contexts[0].get(), output.abi()), QRT_OK);
    expectResult(output, 0, [&](qrt_context *context, const qrt_tensor *other) {
      return c.run(context, other);
    });
    return output;
  }

  static double findDecibels(const Tensor &actual, const Tensor &exact) {
    double signal = 0, noise = 0;
    for (int64_t at = 0; at < exact.size(); ++at) {
      signal += std::pow(exact[at], 2);
      noise += std::pow(exact[at] - actual[at], 2);
    }
    return 10 * std::log10(signal / noise);
  }

  void expectRejection(const Case &c, const std::string &message) {
    Tensor output(QRT_F32, {2, 3, c.values.numbers.shape[2]});
    EXPECT_EQ(c.run(contexts[0].get(), output.abi()), QRT_INVALID_ARGUMENT);
    EXPECT_EQ(qrt_cpu_context_error(contexts[0].get()), message);
  }
};
} // namespace

TEST_P(AttentionTest, RandomShapesFormatsAndMasks) {
  forSeeds(60, [&](Random &random) {
    int keyBits = 4 << random.between(0, 3);
    int valueBits = random.oneIn(4) ? 4 << random.between(0, 3) : keyBits;
    int64_t rows = random.extent(random.oneIn(2) ? 9 : 40);
    int64_t depth = keyBits > 8 && valueBits > 8 ? random.between(1, 34)
                                                 : 2 * random.between(1, 17);
    int64_t length = random.extent(280);
    bool hasBias = !random.oneIn(3);
    Case c = makeCase(random, {random.between(1, 4), rows, depth}, length,
                      length + (hasBias ? random.between(0, 9) : 0), keyBits,
                      valueBits);
    c.desc.scale = random.real(-1, 1);
    c.desc.cap = random.oneIn(4) ? random.real(0.5f, 3) : 0;
    c.desc.hidden = random.oneIn(3) ? -INFINITY : -FLT_MAX;
    if (random.oneIn(5))
      c.desc.output = {QRT_I8, 0.01f, 3, -128, 127};
    for (int term = 0; hasBias && term < random.between(1, 2); ++term) {
      c.biases[term] = makeBias(
          random, {random.between(1, 2), random.oneIn(2) ? 1 : rows, length},
          c.desc.hidden);
      c.desc.bias_repeats[term] = random.between(0, 2);
    }
    if (random.oneIn(2)) {
      c.bounds = Tensor(QRT_I64, {random.between(1, 2), rows, 2});
      c.desc.bounds_repeats = random.between(0, 2);
      int64_t window = random.between(0, 300);
      int64_t start = length - rows - random.between(0, 9);
      for (int64_t at = 0; at < c.bounds.size(); ++at)
        c.bounds.set(at, double(start + (at >> 1) - (at % 2 ? 0 : window)));
    }
    check(c);
  });
}

TEST_P(AttentionTest, CausalPromptOverSeveralBands) {
  Random random(1);
  for (int bits : {32, 8}) {
    Case c = makeCase(random, {1, 200, 16}, 200, 200, bits, bits);
    c.bounds = Tensor(QRT_I64, {1, 200, 2}, -0x1p63);
    for (int64_t row = 0; row < 200; ++row)
      c.bounds.set(2 * row + 1, double(row));
    check(c);
  }
}

TEST_P(AttentionTest, HiddenRowsAtTheEndAreNotRead) {
  Random random(2);
  for (int bits : {32, 8})
    for (int64_t rows : {2, 20}) {
      Case c = makeCase(random, {1, rows, 8}, 100, 300, bits, bits);
      Tensor expected = c.expected();
      c.biases[0] = Tensor(QRT_F32, {1, 1, 300}, -FLT_MAX);
      for (int64_t key = 0; key < 100; ++key)
        c.biases[0].set(key, 0);
      check(c, expected);
    }
}

TEST_P(AttentionTest, HiddenFloatsAtTheStartAreNotRead) {
  Random random(8);
  for (int64_t padding : {1, 2, 6}) {
    Case c = makeCase(random, {1, 20, 8}, 50, 50);
    c.biases[0] = Tensor(QRT_F32, {1, 1, 50}, 0.0);
    for (int64_t key = 0; key < padding; ++key)
      c.biases[0].set(key, -INFINITY);
    Tensor expected = c.expected();
    c.values.stored.set((padding - 1) * c.values.stored.shape[2], NAN);
    check(c, expected);
  }
}

TEST_P(AttentionTest, HiddenScoreMayBeNan) {
  Random random(5);
  for (int64_t rows : {2, 20}) {
    Case c = makeCase(random, {1, rows, 8}, 50, 50);
    c.biases[0] = Tensor(QRT_F32, {1, 1, 50}, 0.0);
    c.biases[0].set(17, -INFINITY);
    Tensor expected = c.expected();
    c.keys.stored.set(17 * 8, NAN);
    check(c, expected);
  }
}

TEST_P(AttentionTest, NanReachesTheOutput) {
  Random random(3);
  for (int bits : {32, 16, 8, 4})
    for (int64_t rows : {2, 20}) {
      Case c = makeCase(random, {1, rows, 8}, 50, 50, bits, bits);
      c.queries.set(9, NAN);
      check(c);
      Case broken = c;
      broken.keys = makeRows(random, {1, 50, 8}, 49, bits);
      check(broken);
      c.values = makeRows(random, {1, 50, 8}, 49, bits);
      check(c);
    }
}

TEST_P(AttentionTest, CodedRowsKeepSmallChannelsBesideALargeOne) {
  Random random(4);
  Tensor numbers = random.tensor(QRT_F32, {100, 96});
  for (int64_t row = 1; row < 100; ++row)
    numbers.set(row * 96 + 5, 8);
  for (int64_t column = 0; column < 96; ++column)
    numbers.set(column, 0);
  // The large channel would set each row's scale, but for the rotation.
  for (auto [bits, decibels] : {std::pair(8, 43), std::pair(4, 19)}) {
    Tensor decoded = decodeRows(encodeRows(numbers, bits), bits);
    EXPECT_GT(findDecibels(decoded, numbers), decibels);
    EXPECT_EQ(decoded[0], 0);
  }
}

TEST_P(AttentionTest, IntegersRoundEachRowOfWeights) {
  forSeeds(16, [&](Random &random) {
    int64_t length = random.extent(280), rows = random.extent(70);
    Case c = makeCase(random, {2, rows, random.between(1, 40)}, length, length);
    c.queries =
        random.tensor(random.oneIn(2) ? QRT_I8 : QRT_U8, c.queries.shape);
    for (Rows *codes : {&c.keys, &c.values}) {
      codes->stored = random.tensor(QRT_I8, codes->numbers.shape);
      for (int64_t at = 0; at < codes->stored.size(); ++at)
        codes->numbers.set(at, codes->stored[at]);
    }
    c.desc.scale = 1e-4f;
    c.desc.query_zero_point = random.between(0, 127);
    c.desc.value_scale = 0.25f;
    c.desc.hidden = -FLT_MAX;
    if (random.oneIn(2))
      c.biases[0] = makeBias(random, {1, rows, length}, c.desc.hidden);
    // The last bit of a weight may move its code. Unrounded ones give 45 dB.
    EXPECT_GT(findDecibels(compute(c), c.expected()), 65);
  });
}

TEST_P(AttentionTest, RoundedFloatsSurviveOffsetsAndOutliers) {
  forSeeds(8, [&](Random &random) {
    int64_t depth = random.between(5, 40);
    Case c = makeRoundedCase(random, depth);
    for (int64_t at = 0; at < c.keys.numbers.size(); ++at) {
      double key = c.keys.numbers[at];
      c.keys.numbers.set(at, at % depth == 1 ? key + 50
                             : at % depth    ? key
                                             : key * 30);
    }
    for (int64_t at = 0; at < c.queries.size(); at += depth)
      c.queries.set(at, c.queries[at] / 30);
    c.keys.stored = c.keys.numbers;
    double decibels = findDecibels(compute(c), c.expected());
    EXPECT_GT(decibels, 30);
    EXPECT_LT(decibels, 60) << "nothing was rounded";
  });
}

TEST_P(AttentionTest, RoundingIgnoresPadding) {
  Random random(6);
  Case c = makeRoundedCase(random, 16);
  c.biases[0] = Tensor(QRT_F32, {1, 1, c.length}, -FLT_MAX);
  for (int64_t key = 6; key < 90; ++key)
    c.biases[0].set(key, 0);
  Tensor before = compute(c);
  EXPECT_GT(findDecibels(before, c.expected()), 35);
  for (Rows *rows : {&c.keys, &c.values})
    for (int64_t key : {5, 90})
      rows->stored.set(key * rows->stored.shape[2], NAN);
  EXPECT_TRUE(matches(compute(c), before));
}

TEST_P(AttentionTest, RoundingIgnoresTheQueriesOfPadding) {
  Random random(9);
  Case c = makeCase(random, {1, 100, 16}, 100, 100);
  c.desc.product_bits = 8;
  c.biases[0] = Tensor(QRT_F32, {1, 1, 100}, 0.0);
  c.biases[0].set(99, -1e4);
  Tensor before = compute(c);
  c.queries.set(99 * 16, 1e5);
  Tensor after = compute(c);
  for (int64_t at = 0; at < 99 * before.shape[2]; ++at)
    ASSERT_EQ(after[at], before[at]);
}

TEST_P(AttentionTest, RoundingIsLeftOutWhereItWouldHarm) {
  Random random(7);
  const Case rounded = makeRoundedCase(random, 16);
  auto expectFloats = [&](Case c) {
    Tensor allowed = compute(c);
    c.desc.product_bits = 0;
    EXPECT_TRUE(matches(allowed, compute(c)));
  };
  Case c = rounded;
  c.desc.scale = 100;
  expectFloats(c);
  c = rounded;
  c.desc.cap = 2;
  expectFloats(c);
  // A later key would reach an earlier query through its scale.
  c = rounded;
  c.bounds = Tensor(QRT_I64, {1, c.queries.shape[1], 2}, 0.0);
  for (int64_t row = 0; row < c.queries.shape[1]; ++row)
    c.bounds.set(2 * row + 1, double(row));
  expectFloats(c);
  // So would a key in the middle, even behind the mask of an older model.
  c = rounded;
  c.biases[0] = Tensor(QRT_F32, {1, 1, c.length}, 0.0);
  c.biases[0].set(40, -1e4);
  expectFloats(c);
  c = rounded;
  for (int64_t at = 0; at < c.values.stored.size(); ++at)
    if (at / c.values.stored.shape[2] % c.length == 70)
      c.values.stored.set(at, 1000);
  expectFloats(c);
  c = rounded;
  for (int64_t at = 0; at < c.values.stored.size(); at += 100)
    c.values.stored.set(at, INFINITY);
  expectFloats(c);
}

TEST_P(AttentionTest, BadArguments) {
  Random random(5);
  const Case good = makeCase(random, {2, 3, 4}, 5, 5);
  Case c = good;
  c.biases[0] = Tensor(QRT_F32, {1, 3, 6});
  expectRejection(c, "attention: expected 6 keys and values, but got 5 and 5");
  c.biases[0] = Tensor(QRT_F32, {1, 2, 5});
  expectRejection(
      c, "attention: expected bias to be ?x3x?xf32, but got 1x2x5xf32");
  c.biases[0] = Tensor(QRT_F32, {0, 3, 5});
  expectRejection(
      c, "attention: expected bias to have a matrix, but got 0x3x5xf32");
  c = good;
  c.keys.stored = Tensor(QRT_F32, {3, 5, 4});
  expectRejection(
      c, "attention: expected axis 0 of keys to divide 2, but got 3x5x4xf32");
  c.keys.stored = Tensor(QRT_I8, {2, 5, 8});
  expectRejection(c,
                  "attention: expected coded rows of 4 or 8 bits, but got 32");
  c.desc.key_bits = 4;
  expectRejection(
      c, "attention: expected queries to be 2x3x8xf32, but got 2x3x4xf32");
  c = good;
  c.desc.product_bits = 4;
  expectRejection(c, "attention: expected product_bits of 0 or 8, but got 4");
  c = good;
  c.queries = Tensor(QRT_I8, {2, 3, 513});
  expectRejection(c, "attention: expected integer queries of up to 512 "
                     "numbers, but got 2x3x513xi8");
  c = good;
  c.desc.hidden = 0;
  expectRejection(c,
                  "attention: expected hidden to be at most -1e30, but got 0");
}

QRT_INSTANTIATE_FOR_EVERY_ISA(AttentionTest);

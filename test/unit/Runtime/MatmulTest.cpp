//===- MatmulTest.cpp - Products of two activations -----------------------===//

#include "Harness.h"

using namespace qrt::test;

namespace {
class MatmulTest : public EveryIsa {
protected:
  void check(const qrt_matmul_desc &desc, const Tensor &lhs, const Tensor &rhs,
             const Tensor &residual = {}) {
    expectResult(referenceMatmul(desc, lhs, rhs, residual),
                 lhs.dtype == QRT_F32 ? floatTolerance(desc.epilogue) : 0,
                 [&](qrt_context *context, const qrt_tensor *output) {
                   return qrt_cpu_matmul(context, &desc, lhs.abi(), rhs.abi(),
                                         residual.abi(), output);
                 });
  }

  void checkRandom(Random &random, const Shape &lhsShape, int64_t columns) {
    qrt_matmul_desc desc = {sizeof(desc), random.anyEncoding(), kFloat,
                            random.epilogue(), random.rounding()};
    if (desc.lhs.dtype != QRT_F32) {
      desc.rhs = random.integerEncoding();
      desc.rhs.scale /= 100;
    }
    Tensor lhs = random.tensor(desc.lhs.dtype, lhsShape);
    Tensor rhs =
        random.tensor(desc.rhs.dtype, {lhsShape[0], lhsShape[2], columns});
    check(desc, lhs, rhs,
          random.tensor(desc.epilogue.residual.dtype,
                        {lhsShape[0], lhsShape[1], columns}));
  }

  /// Stores a random rhs in `layout`, and also expects the same bits on every
  /// thread count.
  void checkLayout(Random &random, qrt_matmul_desc desc, int32_t layout,
                   const Shape &lhsShape, int64_t columns) {
    int64_t batch = lhsShape[0], depth = lhsShape[2];
    Tensor lhs = random.tensor(desc.lhs.dtype, lhsShape);
    Tensor rhs = random.tensor(desc.rhs.dtype, {batch, depth, columns});
    Tensor residual = random.tensor(desc.epilogue.residual.dtype,
                                    {batch, lhsShape[1], columns});
    Tensor expected = referenceMatmul(desc, lhs, rhs, residual);

    bool isFloat = lhs.dtype == QRT_F32;
    bool isTransposed = layout & QRT_RHS_TRANSPOSED;
    int64_t width = isTransposed ? depth : columns;
    int64_t length = (isTransposed ? columns : depth) +
                     (layout & QRT_RHS_PREFIX ? random.between(0, 20) : 0);
    Tensor stored(rhs.dtype, {batch, length, width}, isFloat ? NAN : 77);
    for (int64_t at = 0, size = rhs.size(); at < size; ++at) {
      int64_t n = at % columns, k = at / columns % depth;
      stored.set(at / columns / depth * length * width +
                     (isTransposed ? n * width + k : k * width + n),
                 rhs[at]);
    }
    desc.rhs_layout = layout;
    auto call = [&](qrt_context *context, const qrt_tensor *output) {
      return qrt_cpu_matmul(context, &desc, lhs.abi(), stored.abi(),
                            residual.abi(), output);
    };
    Tensor actual(expected.dtype, expected.shape);
    ASSERT_EQ(call(contexts[0].get(), actual.abi()), QRT_OK)
        << qrt_cpu_context_error(contexts[0].get());
    ASSERT_TRUE(
        matches(actual, expected, isFloat ? floatTolerance(desc.epilogue) : 0));
    expectResult(actual, 0, call);
  }
};
} // namespace

TEST_P(MatmulTest, RandomShapes) {
  forSeeds(250, [&](Random &random) {
    Shape lhs = {random.extent(5), random.extent(20), random.extent(50)};
    checkRandom(random, lhs, random.extent(140));
  });
}

TEST_P(MatmulTest, ThreadsShareBatchesRowsAndColumns) {
  forSeeds(20, [&](Random &random) {
    checkRandom(random, {31, 9, 17}, 33);
    checkRandom(random, {1, 500, 17}, 33);
    checkRandom(random, {1, 2, 600}, 270);
    checkRandom(random, {1, 14, 2101}, 20);
  });
}

TEST_P(MatmulTest, EveryLayout) {
  forSeeds(160, [&](Random &random) {
    qrt_matmul_desc desc = {sizeof(desc), kFloat, kFloat, random.epilogue(),
                            random.rounding()};
    if (random.oneIn(3)) {
      desc.lhs = random.integerEncoding();
      desc.rhs = random.integerEncoding();
      desc.rhs.scale /= 100;
    }
    Shape lhs = {random.extent(3), random.extent(24), random.extent(70)};
    int32_t layout = random.between(0, 3);
    checkLayout(random, desc, layout, lhs, random.extent(90));
  });
}

TEST_P(MatmulTest, AttentionOnACache) {
  Random random(0);
  qrt_matmul_desc desc = {sizeof(desc), kFloat, kFloat, kPlainFloat};
  for (int64_t positions : {0, 1, 128, 129, 257, 1100}) {
    checkLayout(random, desc, QRT_RHS_TRANSPOSED | QRT_RHS_PREFIX, {3, 3, 64},
                positions);
    checkLayout(random, desc, QRT_RHS_PREFIX, {3, 3, positions}, 64);
  }
  for (int64_t rows = 1; rows <= 17; ++rows) {
    checkLayout(random, desc, QRT_RHS_TRANSPOSED | QRT_RHS_PREFIX,
                {2, rows, 80}, 35);
    checkLayout(random, desc, QRT_RHS_PREFIX, {2, rows, 131}, 80);
  }
}

TEST_P(MatmulTest, FewRowsInPiecesAndBlocks) {
  forSeeds(4, [&](Random &random) {
    for (int32_t layout : {QRT_RHS_PREFIX, QRT_RHS_TRANSPOSED})
      checkLayout(random,
                  {sizeof(qrt_matmul_desc), kFloat, kFloat, random.epilogue()},
                  layout, {2, random.between(1, 3), 261}, 275);
  });
}

TEST_P(MatmulTest, ExtremesAroundTheInt32Limit) {
  qrt_encoding offCenter = {QRT_I8, 1, 127, -128, 127};
  for (int64_t depth : {2, 65793, 65794}) {
    Tensor rhs(QRT_I8, {1, depth, 2}, {-128, 127});
    check({sizeof(qrt_matmul_desc), kUnsigned, kSigned, kPlainFloat},
          Tensor(QRT_U8, {1, 2, depth}, 255), rhs);
    check({sizeof(qrt_matmul_desc), offCenter, kSigned, kPlainFloat},
          Tensor(QRT_I8, {1, 2, depth}, -128), rhs);
  }
}

TEST_P(MatmulTest, ExtremesOfEveryPairOfEncodings) {
  std::vector<qrt_encoding> encodings;
  for (qrt_encoding type : {kSigned, kUnsigned, kSigned16, kUnsigned16})
    for (qrt_encoding encoding : withExtremeZeroPoints(type))
      encodings.push_back(encoding);
  // 33025 * 255 * 255 is the last such product that fits int32.
  for (int64_t depth : {1, 258, 33025, 33026})
    for (qrt_encoding left : encodings)
      for (qrt_encoding right : encodings) {
        if (depth > 258 && left.max > 255 && left.zero_point != left.max)
          continue; // Saves time.
        Tensor lhs(left.dtype, {1, 2, depth}, left.min);
        for (int64_t k = 0; k < depth; ++k)
          lhs.set(k, left.max);
        check({sizeof(qrt_matmul_desc), left, right, kPlainFloat}, lhs,
              Tensor(right.dtype, {1, depth, 2},
                     {double(right.min), double(right.max)}));
      }
}

TEST_P(MatmulTest, SumsNearTheLimitOfDoubles) {
  // The sum passes 2^51.
  check({sizeof(qrt_matmul_desc), kUnsigned16, kUnsigned16, kPlainFloat},
        Tensor(QRT_U16, {1, 1, 530000}, 65535),
        Tensor(QRT_U16, {1, 530000, 2}, {65535, 3}));
}

QRT_INSTANTIATE_FOR_EVERY_ISA(MatmulTest);

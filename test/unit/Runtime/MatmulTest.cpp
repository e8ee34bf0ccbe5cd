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

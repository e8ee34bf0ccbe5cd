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
                            random.epilogue()};
    if (desc.lhs.dtype != QRT_F32)
      desc.rhs = {QRT_I8, random.real(0.0002f, 0.001f), 0, -128, 127};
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
  forSeeds(120, [&](Random &random) {
    Shape lhs = {random.extent(5), random.extent(20), random.extent(50)};
    checkRandom(random, lhs, random.extent(140));
  });
}

TEST_P(MatmulTest, ThreadsShareBatchesRowsAndColumns) {
  forSeeds(5, [&](Random &random) {
    checkRandom(random, {31, 9, 17}, 33);
    checkRandom(random, {1, 500, 17}, 33);
    checkRandom(random, {1, 2, 600}, 270);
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

QRT_INSTANTIATE_FOR_EVERY_ISA(MatmulTest);

//===- PackedTest.cpp - Packed matrices against the reference -------------===//

#include "Harness.h"
#include "PackedReference.h"

using namespace qrt::test;

namespace {
class Packed : public EveryIsa {
protected:
  void prepare(const PackedMatrix &matrix) {
    qrt_context *context = contexts.back().get();
    ASSERT_EQ(matrix.prepare(context, layer), QRT_OK)
        << qrt_cpu_context_error(context);
  }

  /// Also expects the same bits on every thread count.
  void expectProduct(Random &random, const PackedMatrix &matrix,
                     const Tensor &input, const qrt_epilogue &epilogue) {
    bool isInteger = input.dtype == QRT_I8;
    qrt_linear_desc desc = {sizeof(desc), isInteger ? kSigned : kFloat,
                            isInteger, epilogue, random.rounding()};
    Shape shape(input.shape.begin(), input.shape.end() - 1);
    Tensor rowScales = isInteger ? random.scales(shape, 0.01f) : Tensor();
    shape.push_back(matrix.rows);
    Tensor bias =
        random.tensor(random.oneIn(2) ? QRT_F32 : QRT_NONE, {matrix.rows});
    Tensor residual = random.tensor(epilogue.residual.dtype, shape);
    auto call = [&](qrt_context *context, const qrt_tensor *output) {
      return qrt_cpu_packed_linear(context, layer.get(), &desc, input.abi(),
                                   rowScales.abi(), bias.abi(), residual.abi(),
                                   output);
    };
    Tensor actual(epilogue.output.dtype, shape);
    ASSERT_EQ(call(contexts[0].get(), actual.abi()), QRT_OK)
        << qrt_cpu_context_error(contexts[0].get());
    ASSERT_TRUE(matches(actual,
                        matrix.linear(desc, input, rowScales, bias, residual),
                        isInteger ? 0 : floatTolerance(epilogue)));
    expectResult(actual, 0, call);
  }

  void expectDense(const Tensor &dense) {
    expectResult(dense, 0, [&](qrt_context *context, const qrt_tensor *output) {
      return qrt_cpu_reconstruct(context, layer.get(), output);
    });
  }

  /// Checks reconstruct, and both products with `batch` rows.
  void expectAll(Random &random, const PackedMatrix &matrix, Shape batch) {
    ASSERT_NO_FATAL_FAILURE(prepare(matrix));
    expectDense(matrix.dense());
    batch.push_back(matrix.depth);
    for (qrt_dtype dtype : {QRT_F32, QRT_I8})
      expectProduct(random, matrix, random.tensor(dtype, batch),
                    random.oneIn(2) ? kPlainFloat : random.epilogue());
  }

  LayerPtr layer{nullptr, qrt_cpu_layer_destroy};
};
} // namespace

QRT_INSTANTIATE_FOR_EVERY_ISA(Packed);

static std::vector<Group> randomGroups(Random &random) {
  std::vector<Group> table(random.extent(6));
  for (Group &group : table)
    group = {random.between(1, 8),
             random.oneIn(2) ? 8 << random.between(0, 4)
                             : random.extent(random.oneIn(6) ? 600 : 40)};
  return table;
}

TEST_P(Packed, MixedGroups) {
  forSeeds(100, [&](Random &random) {
    PackedMatrix matrix(random, random.extent(140), randomGroups(random));
    Shape batch(random.between(0, 2));
    for (int64_t &extent : batch)
      extent = random.extent(batch.size() == 1 ? 14 : 4);
    expectAll(random, matrix, batch);
  });
}

TEST_P(Packed, EveryWidthAndRowCount) {
  forSeeds(8 * 10, [&, index = 0](Random &random) mutable {
    int bits = index % 8 + 1, rows = index++ / 8 + 1;
    expectAll(
        random,
        PackedMatrix(random, 67,
                     {{bits, 32}, {bits, 128}, {bits, random.between(1, 31)}}),
        {rows});
  });
}

TEST_P(Packed, SeveralBlocksOfRows) {
  forSeeds(4, [&](Random &random) {
    expectAll(random,
              PackedMatrix(random, random.between(1, 70), {{4, 30}, {3, 260}}),
              {random.between(190, 300)});
  });
}

TEST_P(Packed, WholeBlocksOfFourBits) {
  forSeeds(40, [&](Random &random) {
    std::vector<Group> table;
    for (int run = random.between(1, 3); run > 0; --run) {
      int blocks = random.oneIn(2) ? 1 : random.between(2, 8);
      table.insert(table.end(), random.between(1, 40 / blocks),
                   {4, 32 * blocks});
    }
    PackedMatrix matrix(random, random.between(1, 40), table);
    // A zero point that is no code keeps the layer on the general kernels.
    if (matrix.zeroPoints.abi() && !random.oneIn(4))
      for (int64_t index = 0; index < matrix.zeroPoints.size(); ++index)
        matrix.zeroPoints.set(index, random.between(0, 15));
    prepare(matrix);
    int64_t rows = random.between(1, random.oneIn(10) ? 400 : 30);
    expectProduct(random, matrix, random.tensor(QRT_I8, {rows, matrix.depth}),
                  random.oneIn(2) ? kPlainFloat : random.epilogue());
  });
}

TEST_P(Packed, ExtremeSumsOfManyRowsAreExact) {
  Random random(0);
  for (int size : {32, 256})
    for (int zeroPoint : {0, 15}) {
      PackedMatrix matrix(random, 2, {{4, size}});
      matrix.values.assign(matrix.values.size(), 15 - zeroPoint);
      matrix.pack();
      matrix.zeroPoints = Tensor(QRT_U8, {2, 1}, zeroPoint);
      prepare(matrix);
      for (int q : {-128, 127})
        expectProduct(random, matrix, Tensor(QRT_I8, {20, size}, q),
                      kPlainFloat);
    }
}

TEST_P(Packed, EmptyMatrices) {
  Random random(0);
  for (int64_t batch : {0, 1, 20}) {
    expectAll(random, PackedMatrix(random, 0, {{4, 32}}), {batch});
    expectAll(random, PackedMatrix(random, 5, {}), {batch});
    expectAll(random, PackedMatrix(random, 5, {{4, 0}}), {batch});
  }
}

TEST_P(Packed, LongPermutedRows) {
  Random random(0);
  PackedMatrix matrix(random, 2, std::vector<Group>(550, {4, 128}));
  matrix.zeroPoints = {};
  matrix.permutation = Tensor(QRT_I32, {matrix.depth});
  for (int64_t position = 0; position < matrix.depth; ++position)
    matrix.permutation.set(position, double(position * 7 % matrix.depth));
  expectAll(random, matrix, {1});
  expectAll(random, matrix, {9});
}

TEST_P(Packed, ExtremeSumsAreExact) {
  Random random(0);
  // The sums of the longest group do not fit int32.
  for (Group group : {Group{2, 256},
                      {3, 256},
                      {4, 256},
                      {5, 256},
                      {6, 256},
                      {7, 256},
                      {8, 70000}})
    for (int zeroPoint : {0, 255}) {
      PackedMatrix matrix(random, 2, {group});
      matrix.values.assign(matrix.values.size(),
                           zeroPoint ? 0 : (1 << group.bits) - 1);
      matrix.pack();
      matrix.zeroPoints = Tensor(QRT_U8, {2, 1}, zeroPoint);
      prepare(matrix);
      for (int q : {-128, 127})
        expectProduct(random, matrix, Tensor(QRT_I8, {5, group.size}, q),
                      kPlainFloat);
    }
}

TEST_P(Packed, EveryFiniteHalfScale) {
  Random random(0);
  constexpr int kFinite = 0x7c00;
  PackedMatrix matrix(random, 2 * kFinite / 8, std::vector<Group>(8, {8, 1}));
  matrix.scaleType = QRT_F16;
  matrix.scales = Tensor(QRT_U16, matrix.scales.shape);
  for (int index = 0; index < 2 * kFinite; ++index)
    matrix.scales.set(index, index / 2 | index % 2 << 15);
  prepare(matrix);
  expectDense(matrix.dense());
}

TEST_P(Packed, PaddingCannotOverflow) {
  Random random(0);
  PackedMatrix matrix(random, 1, {{8, 1}});
  matrix.values = {128};
  matrix.pack();
  matrix.zeroPoints = {};
  matrix.scaleType = QRT_F32;
  matrix.scales = Tensor(QRT_F32, {1, 1}, 3e38);
  expectAll(random, matrix, {1});
  expectAll(random, matrix, {20});
}

TEST_P(Packed, Rows) {
  forSeeds(30, [&](Random &random) {
    int count = random.between(1, 200);
    PackedMatrix matrix(random, count, randomGroups(random));
    prepare(matrix);
    Shape shape(random.between(0, 2), random.extent(8));
    Tensor indices(QRT_I64, shape), dense = matrix.dense();
    shape.push_back(matrix.depth);
    Tensor expected(QRT_F32, shape);
    for (int64_t at = 0; at < indices.size(); ++at) {
      int row = random.between(0, count - 1);
      indices.set(at, row);
      for (int64_t k = 0; k < matrix.depth; ++k)
        expected.set(at * matrix.depth + k, dense[row * matrix.depth + k]);
    }
    expectResult(expected, 0,
                 [&](qrt_context *context, const qrt_tensor *output) {
                   return qrt_cpu_packed_rows(context, layer.get(),
                                              indices.abi(), output);
                 });
  });
}

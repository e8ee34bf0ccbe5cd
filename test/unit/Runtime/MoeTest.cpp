//===- MoeTest.cpp - The grouped matmul against its experts ---------------===//

#include "Experts.h"

using namespace qrt::test;

namespace {
class Moe : public EveryIsa {
protected:
  /// Expects the bits of one call for each expert on its rows.
  void check(Random &random, const Experts &experts, const Tensor &choices) {
    int64_t rows = choices.size(), depth = experts.depth;
    Tensor input = random.tensor(experts.desc.input.dtype, {rows, depth});
    Tensor scales =
        experts.desc.has_row_scales ? random.scales({rows}, 0.01f) : Tensor();
    Tensor expected(QRT_F32, {rows, experts.columns}, 0);
    for (size_t index = 0; index < experts.layers.size(); ++index) {
      std::vector<int64_t> list;
      for (int64_t row = 0; row < rows; ++row)
        if (choices[row] == double(index))
          list.push_back(row);
      Tensor result(QRT_F32, {int64_t(list.size()), experts.columns});
      ASSERT_EQ(experts.runOne(contexts[0].get(), index, gather(input, list),
                               gather(scales, list), result),
                QRT_OK);
      for (int64_t at = 0; at < result.size(); ++at)
        expected.set(list[at / experts.columns] * experts.columns +
                         at % experts.columns,
                     result[at]);
    }
    expectResult(expected, 0,
                 [&](qrt_context *context, const qrt_tensor *output) {
                   return experts.run(context, input, scales, choices, output);
                 });
  }

  static Tensor gather(const Tensor &from, const std::vector<int64_t> &list) {
    if (from.dtype == QRT_NONE)
      return {};
    Shape shape = from.shape;
    shape[0] = list.size();
    Tensor rows(from.dtype, shape);
    int64_t width = shape.size() == 2 ? shape[1] : 1;
    for (int64_t at = 0; at < rows.size(); ++at)
      rows.set(at, from[list[at / width] * width + at % width]);
    return rows;
  }

  static Tensor choose(Random &random, int64_t rows, int low, int high) {
    Tensor choices(QRT_I64, {rows});
    for (int64_t row = 0; row < rows; ++row)
      choices.set(row, random.between(low, high));
    return choices;
  }
};
} // namespace

QRT_INSTANTIATE_FOR_EVERY_ISA(Moe);

TEST_P(Moe, RandomShapesAndRouting) {
  forSeeds(100, [&](Random &random) {
    int count = random.between(1, 5), columns = random.extent(70);
    Experts experts(random, contexts[0].get(), count, columns,
                    random.extent(70));
    check(random, experts, choose(random, random.extent(40), -1, count - 1));
  });
}

TEST_P(Moe, IdleExpertsAndEmptyTensors) {
  forSeeds(6, [&](Random &random) {
    for (auto [columns, depth] : {std::pair{17, 9}, {0, 9}, {17, 0}}) {
      Experts experts(random, contexts[0].get(), 3, columns, depth);
      check(random, experts, Tensor(QRT_I64, {0}));
      check(random, experts, Tensor(QRT_I64, {3}, -1));
      check(random, experts, Tensor(QRT_I64, {11}, 1));
      check(random, experts, Tensor(QRT_I64, {5}, {2, 0, 0, -1, 2}));
    }
  });
}

TEST_P(Moe, ThreadsShareTheCopies) {
  forSeeds(3, [&](Random &random) {
    Experts experts(random, contexts[0].get(), 2, 70, 130);
    check(random, experts, choose(random, 700, 0, 1));
  });
}

TEST_P(Moe, ExpertsOfTwoInstructionSets) {
  ContextPtr portable = createContext("portable", 1);
  forSeeds(10, [&](Random &random) {
    Experts experts(random, portable.get(), 2, 70, 33);
    experts.add(random, contexts[0].get());
    experts.add(random, contexts[0].get());
    check(random, experts, choose(random, 50, 0, 3));
  });
}

TEST_P(Moe, BadArguments) {
  qrt_context *context = contexts[0].get();
  Random random(0);
  Experts experts(kFloat, false, 3, 4);
  experts.addDense(random, context);
  experts.addPacked(random, context);
  Tensor input(QRT_F32, {2, 4}), choices(QRT_I64, {2}, 0);
  Tensor output(QRT_F32, {2, 3});
  auto expect = [&](qrt_status status, const std::string &fragment,
                    qrt_status expected = QRT_INVALID_ARGUMENT) {
    EXPECT_EQ(status, expected);
    std::string message = qrt_cpu_context_error(context);
    EXPECT_NE(message.find(fragment), std::string::npos) << message;
  };
  auto run = [&](const Tensor &from, const Tensor &scales,
                 const Tensor &chosen) {
    return experts.run(context, from, scales, chosen, output.abi());
  };
  for (double choice : {2.0, -2.0, 0x1p62, -0x1p63})
    expect(run(input, {}, Tensor(QRT_I64, {2}, {0, choice})),
           "choices in [-1, 2)", QRT_MODEL_ERROR);
  expect(run(input, {}, Tensor(QRT_I32, {2}, 0)), "choices to be 2xi64");
  expect(run(input, {}, {}), "choices, but got null");
  expect(run(Tensor(QRT_F32, {1, 2, 4}), {}, choices),
         "output to be 1x2x3xf32");
  expect(run(Tensor(QRT_F32, {3, 4}), {}, choices), "output to be 3x3xf32");
  expect(run(input, Tensor(QRT_F32, {2}), choices), "no row scales");

  const qrt_layer *list[2] = {experts.layers[0].get(), experts.layers[1].get()};
  auto call = [&](const qrt_layer *const *layers, int64_t count,
                  const qrt_linear_desc *desc) {
    return qrt_cpu_moe(context, layers, count, desc, input.abi(), nullptr,
                       choices.abi(), output.abi());
  };
  EXPECT_EQ(call(list, 1, nullptr), QRT_OK);
  expect(call(list, 2, nullptr), "a descriptor, but got null");
  expect(call(list, 0, nullptr), "at least one expert");
  expect(call(nullptr, 2, nullptr), "experts, but got null");
  qrt_linear_desc desc = {sizeof(desc), kSigned, 1, kPlainFloat};
  expect(call(list, 2, &desc), "expert 1 to agree with expert 0");
  desc = experts.desc;
  desc.epilogue.output = kSigned;
  expect(call(list, 2, &desc), "an f32 output and no residual");
  desc.epilogue = {kFloat, 0, 1, kFloat};
  expect(call(list, 2, &desc), "an f32 output and no residual");
  Experts wider(kFloat, false, 3, 5);
  wider.addDense(random, context);
  list[1] = wider.layers[0].get();
  expect(call(list, 2, nullptr), "expert 1 to be 3x4, but got 3x5");
  list[1] = nullptr;
  expect(call(list, 2, nullptr), "expert 1 to be a layer");
  context = nullptr;
  EXPECT_EQ(call(list, 1, nullptr), QRT_INVALID_ARGUMENT);
}

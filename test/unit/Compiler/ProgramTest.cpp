//===- ProgramTest.cpp - A lowered model through the C ABI ----------------===//

#include "Lowering/Calls/Program.h"
#include "Execution/Device.h"
#include "Execution/Jit.h"
#include "Fixture.h"
#include "qgraph/Passes.h"
#include "qrt/cpu.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::qgraph;

namespace {
/// Writes x . w into row `position` of the cache, and returns the cache too.
class CacheProgram : public testing::Test {
protected:
  void SetUp() override {
    module = compiler.parse(R"(
func.func @step(%cache: tensor<?x2xf32>, %x: tensor<1x2xf32>, %position: tensor<i64>)
    -> (tensor<?x2xf32> {qgraph.aliases = 0}, tensor<1x2xf32>) {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %zero = arith.constant dense<0.0> : tensor<1x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<1x2xf32>, tensor<2x2xf32>)
       outs(%zero : tensor<1x2xf32>) -> tensor<1x2xf32>
  %number = tensor.extract %position[] : tensor<i64>
  %row = arith.index_cast %number : i64 to index
  %updated = tensor.insert_slice %y into %cache[%row, 0] [1, 2] [1, 1]
             : tensor<1x2xf32> into tensor<?x2xf32>
  return %updated, %y : tensor<?x2xf32>, tensor<1x2xf32>
})");
    ASSERT_TRUE(module && compiler.run(*module, createQuantLower()))
        << compiler.messages;
    Program program =
        readPrograms(*module).value_or(std::vector<Program>()).at(0);
    for (ElementsAttr constant : program.constants)
      weights.push_back(const_cast<char *>(
          cast<DenseElementsAttr>(constant).getRawData().data()));
    weights.resize(weights.size() + program.layerCount);
    device = llvm::cantFail(openCpu({}));
    context = device->getRuntime().get();
    auto compiled = Jit::compile(*module, device->findCallees(*module));
    ASSERT_TRUE(succeeded(compiled)) << compiler.messages;
    jit = std::move(*compiled);
    ASSERT_EQ(lookup<qrt_prepare_fn>("step_prepare")(context, weights.data()),
              QRT_OK);
  }

  void TearDown() override {
    if (jit)
      lookup<qrt_destroy_fn>("step_destroy")(weights.data());
  }

  template <typename Function>
  Function lookup(StringRef name) {
    return reinterpret_cast<Function>(llvm::cantFail(jit->lookup(name)));
  }

  qrt_status run() {
    return lookup<qrt_run_fn>("step_run")(context, weights.data(), inputs,
                                          outputs);
  }

  Compiler compiler;
  OwningOpRef<ModuleOp> module;
  std::unique_ptr<Device> device;
  std::unique_ptr<Jit> jit;
  std::vector<void *> weights;
  qrt_context *context = nullptr;

  std::vector<float> cache = std::vector<float>(6, -1), x = {1, 10};
  int64_t position = 1;
  qrt_tensor inputs[3] = {{cache.data(), QRT_F32, 2, {3, 2}},
                          {x.data(), QRT_F32, 2, {1, 2}},
                          {&position, QRT_I64, 0, {}}};
  qrt_tensor outputs[2] = {};
};
} // namespace

TEST_F(CacheProgram, UpdatesAnAliasedInputInPlace) {
  ASSERT_EQ(run(), QRT_OK) << qrt_cpu_context_error(context);
  EXPECT_EQ(outputs[0].data, cache.data());
  EXPECT_EQ(cache, (std::vector<float>{-1, -1, 31, 42, -1, -1}));
}

TEST_F(CacheProgram, FillsTheCallersOutput) {
  std::vector<float> y(2);
  outputs[1] = {y.data(), QRT_F32, 2, {1, 2}};
  ASSERT_EQ(run(), QRT_OK);
  EXPECT_EQ(y, (std::vector<float>{31, 42}));
}

TEST_F(CacheProgram, RefusesAWrongShape) {
  inputs[1].shape[1] = 3;
  EXPECT_EQ(run(), QRT_INVALID_ARGUMENT);
  EXPECT_STREQ(qrt_cpu_context_error(context),
               "run: expected input 1 to be 1x2xf32, but got 1x3xf32");
}

TEST_F(CacheProgram, RecoversFromAPositionOutOfRange) {
  position = 3;
  EXPECT_EQ(run(), QRT_MODEL_ERROR);
  EXPECT_STREQ(qrt_cpu_context_error(context), "a slice is out of range");
  EXPECT_EQ(cache, std::vector<float>(6, -1));
  position = 2;
  EXPECT_EQ(run(), QRT_OK);
  EXPECT_EQ(cache.back(), 42);
}

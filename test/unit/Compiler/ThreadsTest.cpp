//===- ThreadsTest.cpp - Two quantizers at once ---------------------------===//
//
// `tools/dev sanitize` also runs these tests under ThreadSanitizer.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Parser/Parser.h"
#include "qgraph/Quantizer.h"

#include <future>
#include <gtest/gtest.h>
#include <thread>

using namespace mlir;
using namespace mlir::qgraph;

/// MLIR's uniquer creates each shard on first use, lock included, and publishes
/// it through an atomic that ThreadSanitizer cannot see in a prebuilt library.
/// This hides only accesses to such a lock; QGraph has no read-write lock.
extern "C" const char *__tsan_default_suppressions() {
  return "race_top:pthread_rwlock_\n";
}

constexpr int kNumModules = 100;

/// Each module has types and names of its own in place of `@@`, so that the
/// threads keep adding to the context.
static constexpr StringLiteral kModel = R"(
!image = tensor<@@x4x4x2xf32>
!pooled = tensor<@@x3x3x2xf32>
!joined = tensor<@@x3x3x4xf32>
func.func @main(%x: !image) -> tensor<@@x2xf32> {
  %filter = arith.constant dense<0.5> : tensor<2x1x1x2xf32>
  %bias = arith.constant dense<0.25> : !image
  %conv = linalg.conv_2d_nhwc_fhwc ins(%x, %filter : !image, tensor<2x1x1x2xf32>)
      outs(%bias : !image) -> !image loc("conv@@")
  %sum = linalg.add ins(%conv, %x : !image, !image) outs(%bias : !image) -> !image
  %window = tensor.empty() : tensor<2x2xf32>
  %lowest = arith.constant dense<0xFF800000> : !pooled
  %pool = linalg.pooling_nhwc_max ins(%sum, %window : !image, tensor<2x2xf32>)
      outs(%lowest : !pooled) -> !pooled loc("pool@@")
  %both = tensor.concat dim(3) %pool, %pool : (!pooled, !pooled) -> !joined
  %flat = tensor.collapse_shape %both [[0], [1, 2, 3]] : !joined into tensor<@@x36xf32>
  %w = arith.constant dense<@@.0> : tensor<36x2xf32>
  %v = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %zero = arith.constant dense<0.0> : tensor<@@x2xf32>
  %hidden = linalg.matmul ins(%flat, %w : tensor<@@x36xf32>, tensor<36x2xf32>)
      outs(%zero : tensor<@@x2xf32>) -> tensor<@@x2xf32> loc("hidden@@")
  %y = linalg.matmul ins(%hidden, %v : tensor<@@x2xf32>, tensor<2x2xf32>)
      outs(%zero : tensor<@@x2xf32>) -> tensor<@@x2xf32> loc("head@@")
  return %y : tensor<@@x2xf32>
})";

static Rule makeRule(StringRef prefix, StringRef scheme) {
  Rule rule;
  rule.filter = [prefix](const Layer &layer) {
    return StringRef(layer.name).starts_with(prefix);
  };
  rule.scheme = scheme;
  return rule;
}

static Quantizer makeFirst() {
  Quantizer quantizer;
  quantizer.configure(Precision::A8W8, /*perChannel=*/true, /*qat=*/false)
      .addRule(makeRule("head", "FLOAT"));
  return quantizer;
}

static Quantizer makeSecond() {
  Quantizer quantizer;
  quantizer.configure(Precision::A8W4, /*perChannel=*/false, /*qat=*/true)
      .setQuantizedInputs(true)
      .addRule(makeRule("head", "W8A8_DYNAMIC"))
      .addCallback([](Annotations &annotations) {
        const Layer &last = annotations.getLayers().back();
        Builder b(last.anchor);
        annotations.annotateResult(
            last, FixedSpecAttr::get(b.getContext(), b.getI8Type(), -128, 127,
                                     b.getF32FloatAttr(0.5F), 0));
      });
  return quantizer;
}

/// MLIR asks that dialects be loaded before threads share a context. QGraph's
/// registries are left to their first use.
static std::unique_ptr<MLIRContext> makeContext() {
  auto context = std::make_unique<MLIRContext>();
  context
      ->loadDialect<QGraphDialect, func::FuncDialect, linalg::LinalgDialect>();
  return context;
}

namespace {
using Results = std::vector<std::string>;

/// A quantizer's modules. Only QGraph's work on them runs beside another job.
class Job {
public:
  Job(const Quantizer &quantizer, MLIRContext &context) : quantizer(quantizer) {
    for (int number = 1; number <= kNumModules; ++number)
      modules.push_back(parseSourceString<ModuleOp>(
          llvm::join(llvm::split(kModel, "@@"), std::to_string(number)),
          &context));
  }

  Job &run() {
    for (OwningOpRef<ModuleOp> &module : modules)
      EXPECT_TRUE(module && succeeded(quantizer.annotate(*module)) &&
                  succeeded(quantizer.validate(*module)));
    return *this;
  }

  Results print() {
    Results results;
    for (OwningOpRef<ModuleOp> &module : modules)
      llvm::raw_string_ostream(results.emplace_back()) << *module;
    return results;
  }

private:
  const Quantizer &quantizer;
  std::vector<OwningOpRef<ModuleOp>> modules;
};
} // namespace

static void expectSerialResults(const Quantizer &a, MLIRContext &contextOfA,
                                const Quantizer &b, MLIRContext &contextOfB) {
  Job first(a, contextOfA), second(b, contextOfB);
  std::promise<void> started;
  std::thread other([&] {
    started.set_value();
    second.run();
  });
  started.get_future().wait();
  first.run();
  other.join();

  // The serial runs come last, so that the threads meet every first use.
  Results ofA = first.print(), ofB = second.print();
  EXPECT_EQ(ofA, Job(a, *makeContext()).run().print());
  EXPECT_EQ(ofB, Job(b, *makeContext()).run().print());
  EXPECT_EQ(ofA == ofB, &a == &b);
}

TEST(Threads, TwoQuantizersShareAContext) {
  std::unique_ptr<MLIRContext> context = makeContext();
  expectSerialResults(makeFirst(), *context, makeSecond(), *context);
}

TEST(Threads, TwoQuantizersHaveAContextEach) {
  expectSerialResults(makeFirst(), *makeContext(), makeSecond(),
                      *makeContext());
}

TEST(Threads, OneQuantizerServesTwoThreads) {
  std::unique_ptr<MLIRContext> context = makeContext();
  Quantizer quantizer = makeSecond();
  expectSerialResults(quantizer, *context, quantizer, *context);
}

//===- AlgorithmTest.cpp - Registered algorithms, and plans ---------------===//

#include "qgraph/Algorithm.h"
#include "Fixture.h"
#include "mlir/Support/DebugStringHelper.h"
#include "qgraph/Passes.h"
#include "qgraph/Target.h"

#include <gtest/gtest.h>

namespace mlir::qgraph {

static Algorithm createNoting(StringRef name, Algorithm::Stage stage,
                              std::string &notes) {
  return {name.str(), stage, [&notes, name](AlgorithmContext &) {
            notes += name.str() + " ";
            return success();
          }};
}

static bool quantizeDemo(Compiler &compiler, QuantizeOptions options) {
  auto module =
      parseSourceFile<ModuleOp>(QGRAPH_DEMO "/model.mlir", &compiler.context);
  options.calibration = QGRAPH_DEMO "/calibration.npz";
  return compiler.run(*module, createQuantize(std::move(options)));
}

TEST(Algorithms, AnIncompleteEntryIsRefused) {
  AlgorithmRegistry registry;
  std::string notes;
  Algorithm good = createNoting("mine", Algorithm::Stage::AfterPrepare, notes);
  auto refuses = [&](function_ref<void(Algorithm &)> spoil, StringRef why) {
    Algorithm bad = good;
    spoil(bad);
    return StringRef(llvm::toString(registry.add(bad))).contains(why);
  };
  for (const char *name : {"", "none", "a,b", "Mine", "my_own"})
    EXPECT_TRUE(refuses([&](Algorithm &a) { a.name = name; }, "another name"));
  EXPECT_TRUE(refuses([](Algorithm &a) { a.name = "awq"; }, "already"));
  EXPECT_TRUE(refuses([](Algorithm &a) { a.run = nullptr; }, "needs both"));
  EXPECT_TRUE(refuses([](Algorithm &a) { a.stage.reset(); }, "needs both"));
  EXPECT_TRUE(refuses([](Algorithm &a) { a.replaces = "other"; }, "unknown"));
  EXPECT_TRUE(refuses([](Algorithm &a) { a.invalidatesStatistics = true; },
                      "must be AfterAnnotate"));
  EXPECT_EQ(registry.lookup("mine"), nullptr);
  EXPECT_EQ(llvm::toString(registry.add(good)), "");
  EXPECT_NE(registry.lookup("Mine"), nullptr);
}

TEST(Algorithms, ASilentFailureIsReported) {
  Compiler compiler;
  Algorithm silent;
  silent.name = "silent";
  silent.stage = Algorithm::Stage::AfterPrepare;
  silent.run = [](AlgorithmContext &) { return failure(); };
  cantFail(getRegistry<AlgorithmRegistry>(&compiler.context).add(silent));
  QuantizeOptions options;
  options.algorithms = {"silent"};
  EXPECT_FALSE(quantizeDemo(compiler, options));
  EXPECT_EQ(compiler.messages, "algorithm 'silent' failed\n");
}

TEST(References, AnEmptyEntryIsReported) {
  Compiler compiler;
  getRegistry<ReferenceRegistry>(&compiler.context).add(nullptr);
  EXPECT_FALSE(quantizeDemo(compiler, {}));
  EXPECT_EQ(compiler.messages,
            "ReferenceRegistry::add was given an empty function\n");
}

TEST(Algorithms, TheirPropertiesOrderThem) {
  Compiler compiler;
  auto &registry = getRegistry<AlgorithmRegistry>(&compiler.context);
  std::string notes;
  using Stage = Algorithm::Stage;
  Algorithm rounds = createNoting("rounds", Stage::AfterAnnotate, notes);
  rounds.invalidatesStatistics = true;
  Algorithm last = createNoting("last", Stage::AfterCalibrate, notes);
  last.replaces = "old";
  for (const Algorithm &algorithm :
       {createNoting("old", Stage::AfterCalibrate, notes), last, rounds,
        createNoting("specs", Stage::AfterAnnotate, notes),
        createNoting("a", Stage::AfterPrepare, notes),
        createNoting("b", Stage::AfterPrepare, notes)})
    cantFail(registry.add(algorithm));
  QuantizeOptions options;
  options.algorithms = {"last", "old", "rounds", "b", "specs", "a"};
  ASSERT_TRUE(quantizeDemo(compiler, options)) << compiler.messages;
  EXPECT_EQ(notes, "b a specs rounds last ");
}

namespace {
struct TargetWithFloats : Target {
  std::optional<std::string> whyRejected(Operation *) const override {
    return std::nullopt;
  }
};

struct TargetWithoutProducts : TargetWithFloats {
  std::optional<std::string> whyOpRejected(Operation *op) const override {
    if (op->getName().getStringRef() == "linalg.mul")
      return "it has no multiplier";
    return std::nullopt;
  }
};
} // namespace

TEST(Algorithms, ATargetLosesADefaultOnlyWithAReason) {
  Compiler compiler;
  auto &targets = getRegistry<TargetRegistry>(&compiler.context);
  cantFail(targets.add("floats", std::make_unique<TargetWithFloats>()));
  cantFail(targets.add("narrow", std::make_unique<TargetWithoutProducts>()));
  QuantizeOptions options;
  options.scheme = "W8A16";
  options.target = "floats";
  ASSERT_TRUE(quantizeDemo(compiler, options)) << compiler.messages;
  EXPECT_FALSE(StringRef(compiler.messages).contains("left out"));
  options.target = "narrow";
  (void)quantizeDemo(compiler, options);
  EXPECT_TRUE(StringRef(compiler.messages)
                  .contains("the default algorithm 'awq' is left out for "
                            "target 'narrow': it may divide floats between two "
                            "layers, but it has no multiplier"))
      << compiler.messages;
}

TEST(Quantizers, APlanChangesNothingAndComesTrue) {
  Compiler compiler;
  OwningOpRef<ModuleOp> module = compiler.parse(R"(
!t = tensor<1x2xf32>
func.func @main(%x: !t) -> !t {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %zero = arith.constant dense<0.0> : !t
  %a = linalg.matmul ins(%x, %w : !t, tensor<2x2xf32>) outs(%zero : !t) -> !t
  %b = linalg.tanh ins(%a : !t) outs(%zero : !t) -> !t
  %c = linalg.matmul ins(%b, %w : !t, tensor<2x2xf32>) outs(%zero : !t) -> !t
  %d = linalg.matmul ins(%c, %w : !t, tensor<2x2xf32>) outs(%zero : !t) -> !t
  return %d : !t
})");
  Quantizer quantizer;
  quantizer.setQuantizedInputs(true);
  Rule wide;
  wide.filter = [](const Layer &layer) { return layer.name == "linear_2"; };
  wide.scheme = "A16W8";
  // The second rule has no effect, of which only annotating warns.
  quantizer.addRule(wide).addRule(wide);
  std::string before = debugString(*module);
  FailureOr<PlannedLayers> plan = quantizer.plan(*module, findLayers(*module));
  ASSERT_TRUE(succeeded(plan));
  EXPECT_EQ(debugString(*module), before);
  EXPECT_EQ(compiler.messages, "");

  ASSERT_TRUE(succeeded(quantizer.annotate(*module)));
  EXPECT_NE(compiler.messages, "");
  int products = 0;
  for (const Layer &layer : findLayers(*module)) {
    if (!layer.find(OperandRole::Weight))
      continue;
    ++products;
    const PlannedLayer &own = plan->at(layer.name);
    auto input = layer.operands[0].get().getDefiningOp<AnnotateOp>();
    auto weight = layer.operands[1].get().getDefiningOp<AnnotateOp>();
    EXPECT_EQ(own.config.weight, weight.getSpec());
    EXPECT_EQ(own.readsFixedScale, layer.name == "linear_1");
    EXPECT_EQ(own.readsFixedScale, isa<FixedSpecAttr>(input.getSpec()));
    EXPECT_TRUE(own.readsFixedScale ||
                own.config.activation == input.getSpec());
    EXPECT_EQ(own.readsQuantizedArgument, layer.name == "linear_0");
    EXPECT_EQ(own.perToken.has_value(), layer.name != "linear_2");
  }
  EXPECT_EQ(products, 3);
}

} // namespace mlir::qgraph

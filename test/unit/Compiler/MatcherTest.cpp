//===- MatcherTest.cpp - Mistakes in a host's extensions ------------------===//

#include "Fixture.h"
#include "qgraph/Passes.h"
#include "qgraph/Quantizer.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::qgraph;

static constexpr StringLiteral kMatchedModel = R"(
func.func @main(%x: tensor<5x3xf32>) -> tensor<5x2xf32> {
  %w = arith.constant dense<1.0> : tensor<2x3xf32>
  %b = arith.constant dense<1.0> : tensor<2xf32>
  %y = "my.dense"(%x, %w, %b)
      : (tensor<5x3xf32>, tensor<2x3xf32>, tensor<2xf32>) -> tensor<5x2xf32>
  return %y : tensor<5x2xf32>
})";

using Change = void (*)(Layer &);

static void addMatcher(Compiler &compiler, Change change) {
  compiler.context.allowUnregisteredDialects();
  auto *dialect = compiler.context.getOrLoadDialect<QGraphDialect>();
  dialect->getRegistry<MatcherRegistry>().add(
      [change](Operation *op) -> std::optional<Layer> {
        if (op->getName().getStringRef() != "my.dense")
          return std::nullopt;
        Layer layer;
        layer.kind = "linear";
        layer.anchor = op;
        layer.ops = {op};
        layer.operands = {
            {&op->getOpOperand(0), OperandRole::Activation, {{0}, {1}}},
            {&op->getOpOperand(1), OperandRole::Weight, {{0}, {1}}},
            {&op->getOpOperand(2), OperandRole::Bias, {{0}}}};
        layer.result = op->getResult(0);
        layer.resultLayout = {{0}, {1}};
        change(layer);
        return layer;
      });
}

TEST(Matchers, EachMistakeIsNamed) {
  const std::pair<Change, StringRef> mistakes[] = {
      {[](Layer &l) { l.kind = ""; }, "'kind' is not set"},
      {[](Layer &l) { l.anchor = nullptr; }, "'anchor' is not set"},
      {[](Layer &l) { l.result = nullptr; }, "'result' is not set"},
      {[](Layer &l) { l.ops = {nullptr}; }, "'ops' holds a null op"},
      {[](Layer &l) { l.operands.clear(); }, "'operands' is empty"},
      {[](Layer &l) { l.operands[1].edge = nullptr; },
       "'operands[1].edge' is not set"},
      {[](Layer &l) { l.otherResults.emplace_back(); },
       "'otherResults[0].value' and 'result' must be results of ops"},
      {[](Layer &l) { l.operands.resize(1); },
       "an activation, a weight and optionally a bias"},
      {[](Layer &l) { l.kind = "add"; }, "must be two activations"},
      {[](Layer &l) { l.kind = "conv2d"; }, "has 2 groups, but needs 4"},
      {[](Layer &l) { l.operands[1].layout.clear(); },
       "'operands[1].layout' has 0 groups, but needs 2"},
      {[](Layer &l) { l.operands[2].layout.clear(); },
       "'operands[2].layout' has 0 groups, but needs 1"},
      {[](Layer &l) { l.resultLayout.clear(); },
       "'resultLayout' has 0 groups, but needs 2"},
      {[](Layer &l) { l.resultLayout[1] = {2}; }, "lists axis 2, which"},
      {[](Layer &l) { l.resultLayout[1] = {0}; }, "lists axis 0 twice"},
      {[](Layer &l) { l.resultLayout[0].clear(); }, "omits axis 0"},
      {[](Layer &l) { l.operands[1].layout = {{1}, {0}}; },
       "both 3 and 2 input channels"}};
  for (auto [change, message] : mistakes) {
    Compiler compiler;
    addMatcher(compiler, change);
    EXPECT_FALSE(
        compiler.run(*compiler.parse(kMatchedModel), createQuantPrepare()));
    EXPECT_TRUE(StringRef(compiler.messages).contains(message))
        << compiler.messages;
  }
}

TEST(Matchers, AMistakeFailsEachPassOnce) {
  std::unique_ptr<Pass> passes[] = {
      createQuantPrepare(), createQuantListLayers(), createQuantAnnotate(),
      createQuantExplain(), createQuantCalibrate(),  createQuantFuse(),
      createQuantLower()};
  for (std::unique_ptr<Pass> &pass : passes) {
    Compiler compiler;
    addMatcher(compiler, [](Layer &layer) { layer.result = nullptr; });
    EXPECT_FALSE(compiler.run(*compiler.parse(kMatchedModel), std::move(pass)));
    EXPECT_EQ(compiler.messages, "the matcher of 'my.dense' returned an "
                                 "invalid linear layer: 'result' is not set\n");
  }
}

TEST(Matchers, AMissingAnnotatorIsTheReason) {
  Compiler compiler;
  addMatcher(compiler, [](Layer &layer) { layer.kind = "dense"; });
  auto &schemes = compiler.context.getOrLoadDialect<QGraphDialect>()
                      ->getRegistry<SchemeRegistry>();
  llvm::cantFail(schemes.add(
      "W8A8", "dense", {"test", schemes.lookup("W8A8", "add")->getConfig, {}}));
  OwningOpRef<ModuleOp> module = compiler.parse(kMatchedModel);
  ASSERT_TRUE(succeeded(Quantizer().annotate(*module)));
  std::string text;
  llvm::raw_string_ostream(text) << *module;
  EXPECT_TRUE(StringRef(text).contains("the lack of an annotator leaves"));
}

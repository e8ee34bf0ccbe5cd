//===- KindTest.cpp - Kinds of layers that a host adds --------------------===//

#include "qgraph/Kind.h"
#include "Fixture.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "qgraph/Matching.h"
#include "qgraph/Passes.h"
#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::qgraph;

/// One floor feeds a linear layer, and another is returned.
static constexpr StringLiteral kFloorModel = R"(
!t = tensor<1x2xf32>
func.func @main(%x: !t) -> !t {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %zero = arith.constant dense<0.0> : !t
  %y = linalg.floor ins(%x : !t) outs(%zero : !t) -> !t loc("inner")
  %z = linalg.matmul ins(%y, %w : !t, tensor<2x2xf32>) outs(%zero : !t) -> !t
       loc("fc")
  %out = linalg.floor ins(%z : !t) outs(%zero : !t) -> !t loc("last")
  return %out : !t
})";

static std::optional<Layer> matchFloor(Operation *op) {
  linalg::LinalgOp map = asElementwise(op);
  if (!map || !getYielded(map).getDefiningOp<math::FloorOp>())
    return std::nullopt;
  Layer layer = createLayer("floor", op);
  addReadsOf(op->getOperand(0), layer);
  return layer;
}

/// Registers a kind whose W8A8 specs are those of a GELU.
static void addKind(Compiler &compiler, StringRef kind, KindTraits traits,
                    Matcher matcher,
                    decltype(Scheme::buildKernel) buildKernel = nullptr) {
  MLIRContext *context = &compiler.context;
  cantFail(getRegistry<KindRegistry>(context).add(kind, std::move(traits)));
  getRegistry<MatcherRegistry>(context).add(std::move(matcher));
  auto &schemes = getRegistry<SchemeRegistry>(context);
  cantFail(schemes.add("W8A8", kind,
                       {"test", schemes.lookup("W8A8", "gelu")->getConfig,
                        std::move(buildKernel)}));
}

static std::vector<std::string> listSites(ModuleOp module) {
  std::vector<std::string> names;
  module.walk([&](AnnotateOp op) { names.push_back(op.getSite().str()); });
  llvm::sort(names);
  return names;
}

static std::vector<std::string> annotateFloors(KindTraits traits,
                                               const Quantizer &quantizer) {
  Compiler compiler;
  traits.annotator = annotateInputs;
  addKind(compiler, "floor", std::move(traits), matchFloor);
  OwningOpRef<ModuleOp> module = compiler.parse(kFloorModel);
  EXPECT_TRUE(succeeded(quantizer.annotate(*module))) << compiler.messages;
  std::vector<std::string> sites = listSites(*module);
  llvm::erase_if(sites, [](StringRef site) { return site.starts_with("fc."); });
  return sites;
}

TEST(Kinds, TraitsSayWhenALayerIsWorthQuantizing) {
  using Sites = std::vector<std::string>;
  KindTraits traits;
  EXPECT_EQ(annotateFloors(traits, {}), (Sites{"inner.input", "last.input"}));
  traits.worth = Worth::IfReadersRoundAlike;
  EXPECT_EQ(annotateFloors(traits, {}), Sites{"inner.input"});

  traits.whyFloat = [](const Layer &, Request request) {
    return request == Request::Default ? "it is coarse already" : "";
  };
  EXPECT_EQ(annotateFloors(traits, {}), Sites{});
  Rule rule;
  rule.scheme = "W8A8";
  EXPECT_EQ(annotateFloors(traits, Quantizer().addRule(rule)),
            Sites{"inner.input"});
}

/// A language model: a table, a body that is marked as needing a scale for each
/// token, and a head that scores the rows of the table.
static std::string createLanguageModel(int bodyLayers) {
  std::string text = R"(
!t = tensor<1x2xf32>
func.func @main(%token: index) -> !t {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %zero = arith.constant dense<0.0> : !t
  %x0 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>],
                        iterator_types = ["parallel", "parallel"]} outs(%zero : !t) {
  ^bb0(%unused: f32):
    %j = linalg.index 1 : index
    %element = tensor.extract %w[%token, %j] : tensor<2x2xf32>
    linalg.yield %element : f32
  } -> !t
)";
  constexpr const char *kProduct = R"(
  %x{0} = linalg.matmul {1} ins(%x{2}, %w : !t, tensor<2x2xf32>)
          outs(%zero : !t) -> !t loc("{3}"))";
  for (int i = 1; i <= bodyLayers; ++i)
    text += llvm::formatv(kProduct, i, "{qgraph.per_token}", i - 1,
                          i == bodyLayers ? "last" : "body");
  text += llvm::formatv(kProduct, "out", "", bodyLayers, "head");
  return text + "\n  return %xout : !t\n}";
}

/// The plan for that model, if its products are of a kind that has a scheme
/// only under `quantTypes`.
static PlannedLayers planDenseLayers(Compiler &compiler, StringRef scheme,
                                     ArrayRef<StringRef> quantTypes) {
  MLIRContext *context = &compiler.context;
  auto &kinds = getRegistry<KindRegistry>(context);
  cantFail(kinds.add("dense", kinds.lookup("linear")));
  getRegistry<MatcherRegistry>(context).add([](Operation *op) {
    std::optional<Layer> layer = matchProduct(op);
    if (layer)
      layer->kind = "dense";
    return layer;
  });
  auto &schemes = getRegistry<SchemeRegistry>(context);
  for (StringRef quantType : quantTypes)
    cantFail(
        schemes.add(quantType, "dense", *schemes.lookup(quantType, "linear")));
  // One of every 15 layers counts among the last blocks.
  OwningOpRef<ModuleOp> module = compiler.parse(createLanguageModel(15));
  EXPECT_TRUE(module) << compiler.messages;
  if (!module)
    return PlannedLayers();
  return Quantizer()
      .setScheme(scheme)
      .plan(*module, findLayers(*module))
      .value_or(PlannedLayers());
}

TEST(Kinds, AKindWithoutAPerTokenSchemeKeepsTheDefault) {
  Compiler lacking, having;
  PlannedLayer body = planDenseLayers(lacking, "W8A8", {"W8A8"}).lookup("body");
  ASSERT_TRUE(body.config.activation);
  EXPECT_FALSE(body.config.activation.getDynamic());
  EXPECT_FALSE(body.perToken);

  body =
      planDenseLayers(having, "W8A8", {"W8A8", "W8A8_DYNAMIC"}).lookup("body");
  ASSERT_TRUE(body.config.activation);
  EXPECT_TRUE(body.config.activation.getDynamic());
  EXPECT_TRUE(body.perToken);
}

TEST(Kinds, UnderW8A8DynamicAKindGetsOnlyTheSchemesThatItHas) {
  Compiler none, dynamic, both;
  EXPECT_FALSE(planDenseLayers(none, "W8A8_DYNAMIC", {"W8A8"}).count("body"));
  EXPECT_EQ(none.messages, "");

  // The head and the last block take W8A16, whose input is float, if they can.
  PlannedLayers kept =
      planDenseLayers(dynamic, "W8A8_DYNAMIC", {"W8A8_DYNAMIC"});
  PlannedLayers widened =
      planDenseLayers(both, "W8A8_DYNAMIC", {"W8A8_DYNAMIC", "W8A16"});
  for (StringRef name : {"last", "head"}) {
    EXPECT_TRUE(kept.lookup(name).config.activation) << name.str();
    EXPECT_TRUE(widened.lookup(name).config.weight) << name.str();
    EXPECT_FALSE(widened.lookup(name).config.activation) << name.str();
  }
}

TEST(Kinds, AnIncompleteKindIsRefused) {
  KindRegistry kinds;
  KindTraits product;
  product.computation = Computation::Product;
  EXPECT_EQ(toString(kinds.add("", {})), "a kind needs a name");
  EXPECT_EQ(toString(kinds.add("linear", {})),
            "kind 'linear' is already registered");
  EXPECT_EQ(toString(kinds.add("dense", product)),
            "kind 'dense' needs a form with an activation and a weight, or two "
            "activations of rank 3");
  EXPECT_EQ(kinds.lookup("dense").computation, Computation::Other);
  product.form = kinds.lookup("linear").form;
  EXPECT_EQ(toString(kinds.add("dense", product)), "");
}

static std::optional<Layer> matchWithoutOps(Operation *op) {
  std::optional<Layer> layer = matchFloor(op);
  if (layer)
    layer->ops.clear();
  return layer;
}

static std::optional<Layer> matchWithForeignResult(Operation *op) {
  std::optional<Layer> layer = matchFloor(op);
  if (layer)
    layer->result = op->getOperand(1);
  return layer;
}

TEST(Kinds, ANullSpecAsksForNothing) {
  Compiler compiler;
  Quantizer quantizer;
  quantizer.setScheme("FLOAT").addCallback([](Annotations &all) {
    for (const Layer &layer : all.getLayers()) {
      EXPECT_FALSE(all.annotateOperand(layer, layer.operands[0], nullptr));
      EXPECT_FALSE(all.annotateResult(layer, nullptr));
    }
  });
  OwningOpRef<ModuleOp> module = compiler.parse(kFloorModel);
  EXPECT_TRUE(succeeded(quantizer.annotate(*module)));
  module->walk([](AnnotateOp) { ADD_FAILURE(); });
}

TEST(Kinds, EachMistakeInARegistryOrCallbackFails) {
  using Mistake = void (*)(MLIRContext *, Quantizer &);
  const std::pair<Mistake, StringRef> mistakes[] = {
      {[](MLIRContext *context, Quantizer &) {
         getRegistry<MatcherRegistry>(context).add(nullptr);
       },
       "MatcherRegistry::add was given an empty matcher\n"},
      {[](MLIRContext *context, Quantizer &) {
         getRegistry<AnnotatorRegistry>(context).add("linear", nullptr);
       },
       "AnnotatorRegistry::add was given an empty annotator for 'linear'\n"},
      {[](MLIRContext *context, Quantizer &) {
         getRegistry<AnnotatorRegistry>(context).add("", annotateInputs);
       },
       "AnnotatorRegistry::add was given no kind\n"},
      {[](MLIRContext *, Quantizer &quantizer) {
         quantizer.addCallback(
             [](Annotations &all) { all.runAnnotator("linaer", {}); });
       },
       "unknown annotator 'linaer'; did you mean 'linear'?\n"},
      {[](MLIRContext *, Quantizer &quantizer) {
         quantizer.addCallback([](Annotations &all) {
           all.annotateResult(all.getLayers()[1], nullptr, /*index=*/1);
         });
       },
       "layer 'fc' has no result 1\n"},
      {[](MLIRContext *context, Quantizer &) {
         getRegistry<MatcherRegistry>(context).add(matchWithoutOps);
       },
       "the matcher of 'linalg.floor' returned an invalid floor layer: 'ops' "
       "lacks the anchor\n"},
      {[](MLIRContext *context, Quantizer &) {
         getRegistry<MatcherRegistry>(context).add(matchWithForeignResult);
       },
       "the matcher of 'linalg.floor' returned an invalid floor layer: 'ops' "
       "lacks an op that computes a result\n"}};
  for (auto [commit, message] : mistakes) {
    Compiler compiler;
    Quantizer quantizer;
    commit(&compiler.context, quantizer);
    EXPECT_TRUE(failed(quantizer.annotate(*compiler.parse(kFloorModel))));
    EXPECT_EQ(compiler.messages, message);
  }
}

/// The sine and the cosine make one layer, and a reader of the first lies
/// before the second.
static constexpr StringLiteral kSinCosModel = R"(
!t = tensor<4xf32>
func.func @main(%x: !t) -> (!t, !t) {
  %sin = math.sin %x : !t loc("turn")
  %root = math.cbrt %sin : !t
  %cos = math.cos %x : !t
  return %root, %cos : !t, !t
})";

static std::optional<Layer> matchSinCos(Operation *op) {
  if (!isa<math::SinOp>(op))
    return std::nullopt;
  Layer layer = createLayer("sincos", op);
  for (Operation *user : op->getOperand(0).getUsers()) {
    if (isa<math::CosOp>(user)) {
      layer.ops.push_back(user);
      layer.otherResults.push_back({user->getResult(0), {}});
    }
  }
  addReadsOf(op->getOperand(0), layer);
  return layer;
}

static KernelResults buildSinCos(OpBuilder &builder, const Layer &layer) {
  return ValueRange(math::SincosOp::create(builder, layer.anchor->getLoc(),
                                           layer.operands.front().get())
                        .getResults());
}

TEST(Kinds, ALayerMayHaveSeveralResults) {
  Compiler compiler;
  KindTraits traits;
  traits.annotator = [](const Layer &layer, const LayerConfig &config,
                        Annotations &annotations) {
    annotateInputs(layer, config, annotations);
    annotateResults(layer, config, annotations);
    EXPECT_EQ(annotations.getProducer(layer.otherResults[0].value), &layer);
  };
  addKind(compiler, "sincos", traits, matchSinCos, buildSinCos);
  OwningOpRef<ModuleOp> module = compiler.parse(kSinCosModel);
  ASSERT_TRUE(succeeded(Quantizer().annotate(*module)));
  ASSERT_EQ(
      listSites(*module),
      (std::vector<std::string>{"turn.input", "turn.output", "turn.output1"}));

  // 255 steps of 1/128 for the sine, and of 1/256 for the cosine.
  module->walk([](AnnotateOp op) {
    float step = op.getSite() == "turn.output1" ? 0x1p-8F : 0x1p-7F;
    op.setRange(ArrayRef<float>({0, 255 * step}));
  });
  ASSERT_TRUE(compiler.run(*module, createQuantConvert())) << compiler.messages;
  ASSERT_TRUE(compiler.run(*module, createQuantFuse())) << compiler.messages;

  SmallVector<std::optional<double>> steps;
  module->walk([&](Operation *op) {
    EXPECT_FALSE((isa<math::SinOp, math::CosOp>(op)));
    if (isa<math::SincosOp>(op))
      for (Value result : op->getResults())
        for (Operation *user : result.getUsers())
          steps.push_back(readFill(cast<QuantizeOp>(user).getScale()));
  });
  EXPECT_EQ(steps, (SmallVector<std::optional<double>>{0x1p-7, 0x1p-8}));
}

/// Two layers that share the annotation of their input.
static constexpr StringLiteral kTwoReadersModel = R"(
!t = tensor<1x2xf32>
func.func @main(%x: !t) -> (!t, !t) {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %bias = arith.constant dense<[[1.0, 2.0]]> : !t
  %a = linalg.matmul ins(%x, %w : !t, tensor<2x2xf32>) outs(%bias : !t) -> !t
       loc("a")
  %b = linalg.matmul ins(%x, %w : !t, tensor<2x2xf32>) outs(%bias : !t) -> !t
       loc("b")
  return %a, %b : !t, !t
})";

TEST(Kinds, ABiasFollowsTheInputThatACallbackReplaces) {
  Compiler compiler;
  OwningOpRef<ModuleOp> module = compiler.parse(kTwoReadersModel);
  Quantizer quantizer;
  quantizer.addCallback([](Annotations &annotations) {
    const Layer &layer = annotations.getLayers()[1];
    auto shared = layer.operands[0].get().getDefiningOp<AnnotateOp>();
    annotations.annotateOperand(
        layer, layer.operands[0],
        cast<SpecAttr>(shared.getSpec()).withObserver("mse"));
    auto bias = layer.operands[2].get().getDefiningOp<AnnotateOp>();
    EXPECT_EQ(cast<DerivedSpecAttr>(bias.getSpec()).getInput(), "b.input");
  });
  ASSERT_TRUE(succeeded(quantizer.annotate(*module)));
  EXPECT_TRUE(succeeded(quantizer.validate(*module))) << compiler.messages;
}

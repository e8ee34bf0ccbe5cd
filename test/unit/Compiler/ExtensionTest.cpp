//===- ExtensionTest.cpp - The public C++ API -----------------------------===//

#include "Execution/Executable.h"
#include "Fixture.h"
#include "Prepare/Prepare.h"
#include "qgraph/Kernels.h"
#include "qgraph/LoweringPasses.h"
#include "qgraph/Passes.h"
#include "qgraph/Quantizer.h"
#include "qgraph/Target.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

#include <gtest/gtest.h>
#include <thread>

using namespace mlir;
using namespace mlir::qgraph;

static constexpr StringLiteral kModel = R"(
func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %zero = arith.constant dense<0.0> : tensor<1x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<1x2xf32>, tensor<2x2xf32>)
       outs(%zero : tensor<1x2xf32>) -> tensor<1x2xf32>
  %z = math.sin %y : tensor<1x2xf32>
  return %z : tensor<1x2xf32>
})";

static std::map<std::string, Attribute> getSpecs(ModuleOp module) {
  std::map<std::string, Attribute> specs;
  module.walk([&](AnnotateOp op) { specs[op.getSite().str()] = op.getSpec(); });
  return specs;
}

TEST(Schemes, SecondRegistrationNamesTheFirst) {
  SchemeRegistry schemes;
  EXPECT_EQ(llvm::toString(schemes.add("a8w8", "linear", {"mine", {}, {}})),
            "scheme (W8A8, linear) is already registered by QGraph");
  EXPECT_EQ(schemes.lookup("w8a8", "linear")->origin, "QGraph");
}

TEST(Schemes, RefuseIncompleteEntries) {
  SchemeRegistry schemes;
  EXPECT_EQ(llvm::toString(schemes.add("mine", "linear", {"test", {}, {}})),
            "scheme (MINE, linear) has no getConfig");
  EXPECT_FALSE(schemes.hasQuantType("mine"));
  Scheme whole = *schemes.lookup("W8A8", "linear");
  EXPECT_EQ(llvm::toString(schemes.add("mine", "", whole)),
            "scheme (MINE, ) needs both a quant type and a kind");
  EXPECT_EQ(llvm::toString(schemes.setTraits("mine", {/*time=*/0})),
            "quant type 'MINE' needs a positive time and weightBits");
  EXPECT_EQ(llvm::toString(schemes.setTraits("a8w8", {})),
            "quant type 'W8A8' already has traits");

  EXPECT_EQ(llvm::toString(schemes.verify()), "");
  llvm::cantFail(schemes.setTraits("mine", {1, 8, {"typo"}}));
  EXPECT_EQ(llvm::toString(schemes.verify()),
            "quant type 'MINE' has traits, but no scheme");
  llvm::cantFail(schemes.add("mine", "linear", whole));
  EXPECT_EQ(llvm::toString(schemes.verify()),
            "the traits of 'MINE' name 'TYPO', which has no scheme");
}

TEST(Schemes, EitherSideDeclaresAWiderForm) {
  SchemeRegistry schemes;
  llvm::cantFail(
      schemes.add("mine", "linear", *schemes.lookup("A16W8", "linear")));
  SchemeTraits traits{/*time=*/1.5, /*weightBits=*/8};
  traits.narrower = {"a8w8"};
  llvm::cantFail(schemes.setTraits("mine", traits));
  EXPECT_EQ(llvm::join(schemes.getWiderForms("W8A8"), " "),
            "W8A8_DYNAMIC MINE A16W8");
  EXPECT_EQ(llvm::join(schemes.getWiderForms("W3A16"), " "),
            "W4A16 W5A16 W8A16");
}

TEST(Schemes, LookupMayFindNothing) {
  SchemeRegistry schemes;
  EXPECT_EQ(schemes.lookup("W8A8_DYNAMIC", "conv2d"), nullptr);
  EXPECT_EQ(schemes.lookup("A4W4", "linear"), nullptr);
}

static std::optional<Layer> matchSine(Operation *op) {
  if (op->getName().getStringRef() != "math.sin")
    return std::nullopt;
  Layer layer;
  layer.kind = "sine";
  layer.anchor = op;
  layer.ops = {op};
  layer.operands = {{&op->getOpOperand(0), OperandRole::Activation, {}}};
  layer.result = op->getResult(0);
  return layer;
}

static void annotateSine(const Layer &layer, const LayerConfig &config,
                         Annotations &annotations) {
  Builder b(layer.anchor);
  annotations.annotateOperand(layer, layer.operands[0], config.activation);
  annotations.annotateResult(
      layer, FixedSpecAttr::get(b.getContext(), b.getI8Type(), -128, 127,
                                b.getF32FloatAttr(1.0F / 128), 0));
}

TEST(Extensions, AddALayerKindToOneContextOnly) {
  DialectRegistry registry;
  registry.addExtension(+[](MLIRContext *, QGraphDialect *dialect) {
    dialect->getRegistry<MatcherRegistry>().add(matchSine);
    dialect->getRegistry<AnnotatorRegistry>().add("sine", annotateSine);
    auto &schemes = dialect->getRegistry<SchemeRegistry>();
    llvm::cantFail(
        schemes.add("W8A8", "sine",
                    {"test", schemes.lookup("W8A8", "add")->getConfig, {}}));
  });
  Compiler extended(std::move(registry)), plain;
  OwningOpRef<ModuleOp> a = extended.parse(kModel), b = plain.parse(kModel);
  ASSERT_TRUE(succeeded(Quantizer().annotate(*a)));
  ASSERT_TRUE(succeeded(Quantizer().annotate(*b)));
  EXPECT_TRUE(succeeded(Quantizer().validate(*a)));
  EXPECT_TRUE(isa_and_nonnull<SpecAttr>(getSpecs(*a)["sine_0.input"]));
  EXPECT_TRUE(isa_and_nonnull<FixedSpecAttr>(getSpecs(*a)["sine_0.output"]));
  EXPECT_EQ(getSpecs(*b).count("sine_0.input"), 0U);
}

namespace {
struct IntegerOnlyTarget : Target {
  std::optional<std::string> whyRejected(Operation *kernel) const override {
    auto input = cast<ShapedType>(kernel->getOperand(0).getType());
    if (kernel->hasAttr("layer") && input.getElementType().isF32())
      return "it is float";
    return std::nullopt;
  }
  LogicalResult lower(ModuleOp module, PipelineRunner) const override {
    module->setAttr("test.lowered", UnitAttr::get(module.getContext()));
    return success();
  }
};
} // namespace

TEST(Extensions, ATargetRejectsOrLowers) {
  Compiler compiler;
  auto &targets = getRegistry<TargetRegistry>(&compiler.context);
  llvm::cantFail(targets.add("npu", std::make_unique<IntegerOnlyTarget>()));
  EXPECT_EQ(llvm::toString(targets.add("CPU", nullptr)),
            "target 'CPU' is already registered");

  OwningOpRef<ModuleOp> module = compiler.parse(kModel);
  EXPECT_FALSE(compiler.run(*module, createQuantLower({"npu"})));
  EXPECT_EQ(compiler.messages,
            "target 'npu' cannot run 'linear_0': it is float\n");

  // A product that feeds a sine would stay float.
  module = compiler.parse(llvm::Regex("math.sin").sub("math.absf", kModel));
  QuantizeOptions options;
  options.scheme = "W8A8_DYNAMIC";
  ASSERT_TRUE(compiler.run(*module, createQuantize(options)));
  ASSERT_TRUE(compiler.run(*module, createQuantLower({"NPU"})));
  EXPECT_TRUE((*module)->hasAttr("test.lowered"));
}

TEST(Extensions, ATargetIsAskedAboutOtherOpsToo) {
  struct KernelsOnlyTarget : Target {
    std::optional<std::string> whyRejected(Operation *) const override {
      return std::nullopt;
    }
    std::optional<std::string> whyOpRejected(Operation *) const override {
      return "it is no kernel";
    }
  };
  Compiler compiler;
  llvm::cantFail(getRegistry<TargetRegistry>(&compiler.context)
                     .add("npu", std::make_unique<KernelsOnlyTarget>()));
  OwningOpRef<ModuleOp> module = compiler.parse(R"(
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = math.sin %x : tensor<4xf32>
      return %y : tensor<4xf32>
    })");
  EXPECT_FALSE(compiler.run(*module, createQuantLower({"npu"})));
  EXPECT_TRUE(StringRef(compiler.messages).ends_with(": it is no kernel\n"));
  EXPECT_EQ(llvm::count(compiler.messages, '\n'), 1);
}

TEST(Extensions, ATargetIsAskedAboutPackedMatrices) {
  struct FourBitTarget : IntegerOnlyTarget {
    std::optional<std::string> whyRejected(Operation *) const override {
      return std::nullopt;
    }
    std::optional<std::string> whyOpRejected(Operation *op) const override {
      auto matrix = dyn_cast<ReconstructOp>(op);
      if (matrix && matrix.getGroupBits().front() != 4)
        return "it reads only 4 bits";
      return std::nullopt;
    }
  };
  auto lower = [](StringRef bits, StringRef permutation) {
    Compiler compiler;
    llvm::cantFail(getRegistry<TargetRegistry>(&compiler.context)
                       .add("npu", std::make_unique<FourBitTarget>()));
    OwningOpRef<ModuleOp> module =
        compiler.parse(llvm::formatv(R"(
      func.func @main(%x: tensor<1x2xf32>) -> tensor<1x1xf32> {{
        %codes = arith.constant dense<33> : tensor<1x1xi8>
        %scales = arith.constant dense<0.5> : tensor<1x1xf32>
        %order = arith.constant dense<[{1}]> : tensor<2xi32>
        %w = qgraph.reconstruct %codes, %scales permutation %order bits [{0}] sizes [2]
            : (tensor<1x1xi8>, tensor<1x1xf32>, tensor<2xi32>) -> tensor<1x2xf32>
        %y = qkernel.linear "fc" %x, %w : (tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<1x1xf32>
        return %y : tensor<1x1xf32>
      })",
                                     bits, permutation)
                           .str());
    bool isLowered = module && compiler.run(*module, createQuantLower({"npu"}));
    return isLowered ? "lowered" : compiler.messages;
  };
  const std::string refusal = "target 'npu' cannot run 'qgraph.reconstruct': ";
  EXPECT_EQ(lower("4", "1, 0"), "lowered");
  EXPECT_EQ(lower("3", "1, 0"), refusal + "it reads only 4 bits\n");
  // The target does not have to look for a malformed matrix itself.
  EXPECT_EQ(
      lower("4", "1, 1"),
      refusal +
          "the permutation of its packed matrix must name each column once\n");
}

TEST(Extensions, TheJitOpensTheRuntimeThatATargetNames) {
  struct GpuTarget : Target {
    explicit GpuTarget(StringRef runtime) : runtime(runtime) {}
    std::optional<std::string> whyRejected(Operation *) const override {
      return std::nullopt;
    }
    void buildPipeline(OpPassManager &passes) const override {
      passes.addPass(createInvokeRuntime());
      passes.addPass(createBuildEntryPoints({"gpu"}));
    }
    RuntimeKind getRuntimeKind() const override { return RuntimeKind::Gpu; }
    StringRef getRuntimeName() const override { return runtime; }
    StringRef runtime;
  };
  Compiler compiler;
  auto &targets = getRegistry<TargetRegistry>(&compiler.context);
  EXPECT_EQ(llvm::toString(targets.add("gpu", std::make_unique<GpuTarget>(""))),
            "target 'gpu' does not name the runtime of its device");
  llvm::cantFail(targets.add("gpu", std::make_unique<GpuTarget>("absent")));
  ExecutableOptions options;
  options.target = "gpu";
  EXPECT_TRUE(failed(Executable::compile(compiler.parse(kModel), options)));
  EXPECT_TRUE(StringRef(compiler.messages).contains("libqrt_absent.so"))
      << compiler.messages;
}

TEST(Quantizers, ValidateAgainstATarget) {
  Compiler compiler;
  IntegerOnlyTarget target;
  Quantizer quantizer;
  quantizer.setTarget(&target).setPrecision(Precision::A16W8);
  OwningOpRef<ModuleOp> module = compiler.parse(kModel);
  EXPECT_TRUE(failed(quantizer.validate(*module)));
  EXPECT_EQ(compiler.messages,
            "the target cannot run 'linear_0': it is float\n");

  ASSERT_TRUE(succeeded(quantizer.annotate(*module)));
  std::map<std::string, Attribute> specs = getSpecs(*module);
  EXPECT_EQ(cast<SpecAttr>(specs.at("linear_0.input")).getMax(), 32767);
  EXPECT_TRUE(succeeded(quantizer.validate(*module)));
  EXPECT_EQ(getSpecs(*module), specs);
}

TEST(Extensions, RangesComeFromAnotherExecutor) {
  Compiler compiler;
  OwningOpRef<ModuleOp> module = compiler.parse(kModel);
  ASSERT_TRUE(succeeded(Quantizer().annotate(*module)));
  SmallVector<AnnotateOp> sites =
      findSitesToCalibrate(*module).value_or(SmallVector<AnnotateOp>());
  ASSERT_EQ(sites.size(), 1U);
  EXPECT_EQ(sites[0].getSite(), "linear_0.input");
  sites[0].setRange(ArrayRef<float>({0, 510}));
  ASSERT_TRUE(compiler.run(*module, createQuantConvert()));
  qkernel::EncodingAttr encoding;
  module->walk([&](QuantizeOp op) { encoding = getEncoding(op); });
  ASSERT_TRUE(encoding);
  EXPECT_EQ(encoding.getScaleValue(), 2);
  EXPECT_EQ(encoding.getZeroPoint(), -128);
}

TEST(Quantizers, KeepTheirSettingsOnTwoThreads) {
  Compiler compiler;
  compiler.context.loadDialect<QGraphDialect>();
  OwningOpRef<ModuleOp> a = compiler.parse(kModel), b = compiler.parse(kModel);
  std::thread other([&] {
    EXPECT_TRUE(succeeded(Quantizer().setPerChannel(false).annotate(*a)));
  });
  EXPECT_TRUE(succeeded(Quantizer().setScheme("W8A8_DYNAMIC").annotate(*b)));
  other.join();
  auto granularity = [](ModuleOp module, const char *site) {
    return cast<SpecAttr>(getSpecs(module).at(site)).getGranularity();
  };
  EXPECT_EQ(granularity(*a, "linear_0.input"), Granularity::Tensor);
  EXPECT_EQ(granularity(*a, "linear_0.weight"), Granularity::Tensor);
  EXPECT_EQ(granularity(*b, "linear_0.input"), Granularity::Token);
  EXPECT_EQ(granularity(*b, "linear_0.weight"), Granularity::Channel);
}

TEST(Quantizers, TakeSettingsTogetherOrOneAtATime) {
  Compiler compiler;
  OwningOpRef<ModuleOp> a = compiler.parse(kModel), b = compiler.parse(kModel);
  ASSERT_TRUE(succeeded(
      Quantizer().configure(Precision::A8W4, false, true).annotate(*a)));
  ASSERT_TRUE(succeeded(Quantizer()
                            .setQat(true)
                            .setPerChannel(false)
                            .setPrecision(Precision::A8W4)
                            .annotate(*b)));
  EXPECT_EQ(getSpecs(*a), getSpecs(*b));
  EXPECT_EQ(cast<SpecAttr>(getSpecs(*a).at("linear_0.weight")).getMax(), 7);
  EXPECT_EQ(cast<SpecAttr>(getSpecs(*a).at("linear_0.input")).getObserver(),
            "moving_average");
}

TEST(Quantizers, RunCallbacksLastAndInOrder) {
  Compiler compiler;
  OwningOpRef<ModuleOp> module = compiler.parse(kModel);
  LayerConfig narrow = getRegistry<SchemeRegistry>(&compiler.context)
                           .lookup("A8W4", "linear")
                           ->getConfig(&compiler.context, {});
  Quantizer quantizer;
  quantizer.addCallback([&](Annotations &annotations) {
    auto none = [](const Layer &) { return false; };
    EXPECT_TRUE(annotations.runAnnotator("linear", narrow, none).empty());
    EXPECT_EQ(annotations.runAnnotator("linear", narrow),
              SmallVector<const Layer *>{&annotations.getLayers()[0]});
  });
  quantizer.addCallback([&](Annotations &annotations) {
    EXPECT_EQ(getSpecs(*module).at("linear_0.weight"), narrow.weight);
    const Layer &layer = annotations.getLayers()[0];
    annotations.annotateOperand(layer, layer.operands[1], narrow.weight, {7});
  });
  ASSERT_TRUE(succeeded(quantizer.annotate(*module)));
  EXPECT_EQ(getSpecs(*module).size(), 2U);
  EXPECT_TRUE(failed(quantizer.validate(*module)));
  EXPECT_NE(compiler.messages.find("expected distinct axes"),
            std::string::npos);
}

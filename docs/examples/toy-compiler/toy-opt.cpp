//===- toy-opt.cpp - A compiler that embeds QGraph ------------------------===//
//
// It has a dialect of its own, and adds two kinds of layer, an algorithm and a
// target that stands for a small NPU.
//
//   toy-opt [the options of mlir-opt]
//   toy-opt report QUANTIZED FLOAT SAMPLES TARGET
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "qgraph/Algorithm.h"
#include "qgraph/Kernels.h"
#include "qgraph/Kind.h"
#include "qgraph/Passes.h"
#include "qgraph/Registration.h"
#include "qgraph/Report.h"
#include "qgraph/Target.h"
#include "qgraph/Weights.h"

using namespace mlir;
using namespace mlir::qgraph;

namespace {

// The dialect

template <typename Self, template <typename> class Operands>
struct ToyOp : Op<Self, OpTrait::OneResult, Operands> {
  using ToyOp::Op::Op;
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
};

/// x[M, K] times weight[N, K], plus bias[N].
struct DenseOp : ToyOp<DenseOp, OpTrait::NOperands<3>::Impl> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(DenseOp)
  using ToyOp::ToyOp;
  static StringRef getOperationName() { return "toy.dense"; }
};

/// max(x, x / 8).
struct LeakyOp : ToyOp<LeakyOp, OpTrait::OneOperand> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LeakyOp)
  using ToyOp::ToyOp;
  static StringRef getOperationName() { return "toy.leaky"; }
};

/// Two results: max(x, 0) and min(x, 0).
struct SignsOp : Op<SignsOp, OpTrait::NResults<2>::Impl, OpTrait::OneOperand> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SignsOp)
  using Op::Op;
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
  static StringRef getOperationName() { return "toy.signs"; }
};

/// exp(x). Nothing matches it, so it stays float.
struct ScoreOp : ToyOp<ScoreOp, OpTrait::OneOperand> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ScoreOp)
  using ToyOp::ToyOp;
  static StringRef getOperationName() { return "toy.score"; }
};

struct ToyDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ToyDialect)
  explicit ToyDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<ToyDialect>()) {
    addOperations<DenseOp, LeakyOp, SignsOp, ScoreOp>();
  }
  static StringRef getDialectNamespace() { return "toy"; }
};

// The target

struct Npu : Target {
  TargetConstraints getConstraints() const override {
    TargetConstraints constraints;
    constraints.symmetric = true;
    constraints.powerOfTwoScales = true;
    constraints.equalAddScales = true;
    constraints.rounding = Rounding::Shift;
    // The repair and the searches may widen a layer, but not to float.
    constraints.otherSchemes = {"A16W8"};
    return constraints;
  }

  std::optional<std::string> whyRejected(Operation *kernel) const override {
    if (!getElementTypeOrSelf(kernel->getOperand(0)).isInteger())
      return "the NPU reads only integers";
    return std::nullopt;
  }

  /// A real back end would emit a command for each kernel. This one simulates.
  void buildPipeline(OpPassManager &passes) const override {
    QuantLowerOptions options;
    options.target = "linalg";
    passes.addPass(createQuantLower(options));
  }
};

} // namespace

// The matcher

/// As a `linear` layer, toy.dense gets QGraph's annotator and kernels.
static std::optional<Layer> matchToyOp(Operation *op) {
  if (!isa<DenseOp, LeakyOp, SignsOp>(op))
    return std::nullopt;
  Layer layer;
  layer.anchor = op;
  layer.ops = {op};
  layer.result = op->getResult(0);
  for (Value other : op->getResults().drop_front())
    layer.otherResults.push_back({other, {}});
  if (!isa<DenseOp>(op)) {
    layer.kind = isa<LeakyOp>(op) ? "leaky" : "signs";
    layer.operands = {{&op->getOpOperand(0), OperandRole::Activation, {}}};
    return layer;
  }
  layer.kind = "linear";
  layer.resultLayout = {{0}, {1}};
  layer.operands = {{&op->getOpOperand(0), OperandRole::Activation, {{0}, {1}}},
                    {&op->getOpOperand(1), OperandRole::Weight, {{0}, {1}}},
                    {&op->getOpOperand(2), OperandRole::Bias, {{0}}}};
  return layer;
}

// The new kinds: their traits, and a kernel under W8A8

static KindTraits getLeakyTraits() {
  KindTraits traits;
  traits.computation = Computation::Function;
  // A table saves nothing between two float ops.
  traits.needsIntegerInputs = true;
  traits.worth = Worth::IfReadersRoundAlike;
  traits.annotator = [](const Layer &layer, const LayerConfig &config,
                        Annotations &annotations) {
    annotateInputs(layer, config, annotations);
    annotations.annotateResult(layer, config.activation);
  };
  return traits;
}

static Value buildLeaky(OpBuilder &builder, const Layer &layer) {
  return buildTable(builder, layer, [](float x) { return std::max(x, x / 8); });
}

/// It reads integers, and leaves both results to their readers.
static KindTraits getSignsTraits() {
  KindTraits traits;
  traits.annotator = annotateInputs;
  return traits;
}

// The algorithm

/// Zeroes the weights of each input channel that is so faint that it always
/// rounds to 0. They add nothing, and may be what sets their row's scale.
static LogicalResult pruneFaintChannels(AlgorithmContext &context) {
  FailureOr<PlannedLayers> plan = context.planLayers();
  if (failed(plan))
    return failure();

  std::map<const Layer *, std::vector<float>> peaks;
  std::vector<Watch> watches;
  for (const Layer &layer : context.getLayers()) {
    if (!isLinear(layer) || !plan->lookup(layer.name).config.activation)
      continue;
    auto addPeaks = [&own = peaks[&layer]](const WatchedTensor &input) {
      own.resize(input.shape.back());
      for (auto [index, x] : llvm::enumerate(input.values)) {
        float &peak = own[index % own.size()];
        peak = std::max(peak, std::abs(x));
      }
    };
    const LayerOperand &input = layer.operands.front();
    watches.push_back({input.edge, input.layout, addPeaks});
  }
  if (failed(context.watch(watches)))
    return failure();

  for (const Layer &layer : context.getLayers()) {
    ArrayRef<float> own = peaks[&layer];
    std::optional<WeightMatrix> matrix = WeightMatrix::read(layer);
    if (own.empty() || !matrix)
      continue;
    SpecAttr spec = plan->at(layer.name).config.activation;
    float faint = *llvm::max_element(own) / (spec.getMax() - spec.getMin()) / 2;
    if (*llvm::min_element(own) >= faint)
      continue;
    matrix->forEach([&](float &weight, int64_t, int64_t channel) {
      if (own[channel] < faint)
        weight = 0;
    });
    matrix->write(layer);
  }
  return success();
}

static Algorithm getPruning() {
  Algorithm algorithm{"prune-faint", Algorithm::Stage::AfterPrepare,
                      pruneFaintChannels};
  algorithm.samples = 256;
  algorithm.isDefault = [](const ModelSummary &model) {
    return model.linearOperations > 0;
  };
  return algorithm;
}

// Reference lowerings, with which calibration runs the toy ops

static LogicalResult lowerLeaky(LeakyOp op, PatternRewriter &rewriter) {
  Value x = op->getOperand(0);
  Value slope = arith::ConstantOp::create(
      rewriter, op.getLoc(),
      DenseElementsAttr::get(cast<ShapedType>(x.getType()), 0.125F));
  rewriter.replaceOpWithNewOp<arith::MaximumFOp>(
      op, x, arith::MulFOp::create(rewriter, op.getLoc(), x, slope));
  return success();
}

static LogicalResult lowerSigns(SignsOp op, PatternRewriter &rewriter) {
  Value x = op->getOperand(0);
  Value zero = arith::ConstantOp::create(rewriter, op.getLoc(),
                                         rewriter.getZeroAttr(x.getType()));
  Value positive = arith::MaximumFOp::create(rewriter, op.getLoc(), x, zero);
  Value negative = arith::MinimumFOp::create(rewriter, op.getLoc(), x, zero);
  rewriter.replaceOp(op, ValueRange{positive, negative});
  return success();
}

static LogicalResult lowerScore(ScoreOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<math::ExpOp>(op, op->getOperand(0));
  return success();
}

static void extendQGraph(MLIRContext *, QGraphDialect *dialect) {
  dialect->getRegistry<MatcherRegistry>().add(matchToyOp);
  auto &kinds = dialect->getRegistry<KindRegistry>();
  llvm::cantFail(kinds.add("leaky", getLeakyTraits()));
  llvm::cantFail(kinds.add("signs", getSignsTraits()));
  llvm::cantFail(dialect->getRegistry<AlgorithmRegistry>().add(getPruning()));

  auto &schemes = dialect->getRegistry<SchemeRegistry>();
  Scheme leaky = {"toy-opt", schemes.lookup("W8A8", "add")->getConfig,
                  buildLeaky};
  llvm::cantFail(schemes.add("W8A8", "leaky", leaky));
  // Without a kernel, the op's reference lowering runs on the rounded input.
  llvm::cantFail(
      schemes.add("W8A8", "signs", {"toy-opt", leaky.getConfig, nullptr}));

  dialect->getRegistry<ReferenceRegistry>().add(
      [](RewritePatternSet &patterns) {
        patterns.add(lowerLeaky);
        patterns.add(lowerSigns);
        patterns.add(lowerScore);
      });
  llvm::cantFail(dialect->getRegistry<TargetRegistry>().add(
      "npu", std::make_unique<Npu>()));
}

/// quant-run does not know the toy dialect, so this compiler makes the report.
static LogicalResult printReport(const DialectRegistry &registry,
                                 StringRef quantized, StringRef original,
                                 StringRef samples, StringRef target) {
  MLIRContext context(registry);
  auto model = parseSourceFile<ModuleOp>(quantized, &context);
  auto reference = parseSourceFile<ModuleOp>(original, &context);
  if (!model || !reference)
    return failure();
  ReportOptions options;
  options.samples = samples;
  options.target = target;
  FailureOr<Report> report = Report::compare(*model, *reference, options);
  if (succeeded(report))
    report->writeJson(llvm::outs());
  return report;
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<ToyDialect>();
  registerQGraph(registry);
  registry.addExtension(extendQGraph);
  if (argc == 6 && StringRef(argv[1]) == "report")
    return asMainReturnCode(
        printReport(registry, argv[2], argv[3], argv[4], argv[5]));
  registerQGraphPasses();
  return asMainReturnCode(MlirOptMain(argc, argv, "Toy compiler\n", registry));
}

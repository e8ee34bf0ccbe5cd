//===- toy-opt.cpp - A compiler that embeds QGraph ------------------------===//
//
// It has a dialect of its own, and a target that stands for a small NPU.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "qgraph/Kernels.h"
#include "qgraph/Quantizer.h"
#include "qgraph/Registration.h"
#include "qgraph/Target.h"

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
    addOperations<DenseOp, LeakyOp, ScoreOp>();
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
    return constraints;
  }

  std::optional<std::string> whyRejected(Operation *kernel) const override {
    if (!getElementTypeOrSelf(kernel->getOperand(0)).isInteger(8))
      return "the NPU reads only 8-bit integers";
    return std::nullopt;
  }

  /// A real back end would emit a command for each kernel. This one simulates.
  LogicalResult lower(ModuleOp module, PipelineRunner run) const override {
    auto &targets = getRegistry<TargetRegistry>(module.getContext());
    return targets.lookup("linalg")->lower(module, run);
  }
};

} // namespace

// The matcher

/// As a `linear` layer, toy.dense gets QGraph's annotator and kernels.
static std::optional<Layer> matchToyOp(Operation *op) {
  if (!isa<DenseOp, LeakyOp>(op))
    return std::nullopt;
  Layer layer;
  layer.anchor = op;
  layer.ops = {op};
  layer.result = op->getResult(0);
  if (isa<LeakyOp>(op)) {
    layer.kind = "leaky";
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

// The annotator and the scheme of the new kind

static void annotateLeaky(const Layer &layer, const LayerConfig &config,
                          Annotations &annotations) {
  annotations.annotateOperand(layer, layer.operands[0], config.activation);
  annotations.annotateResult(layer, config.activation);
}

static Value buildLeaky(OpBuilder &builder, const Layer &layer) {
  return buildTable(builder, layer, [](float x) { return std::max(x, x / 8); });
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

static LogicalResult lowerScore(ScoreOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<math::ExpOp>(op, op->getOperand(0));
  return success();
}

static void extendQGraph(MLIRContext *, QGraphDialect *dialect) {
  dialect->getRegistry<MatcherRegistry>().add(matchToyOp);
  dialect->getRegistry<AnnotatorRegistry>().add("leaky", annotateLeaky);

  auto &schemes = dialect->getRegistry<SchemeRegistry>();
  Scheme leaky = {"toy-opt", schemes.lookup("W8A8", "add")->getConfig,
                  buildLeaky};
  llvm::cantFail(schemes.add("W8A8", "leaky", leaky));

  dialect->getRegistry<ReferenceRegistry>().add(
      [](RewritePatternSet &patterns) {
        patterns.add(lowerLeaky);
        patterns.add(lowerScore);
      });
  llvm::cantFail(dialect->getRegistry<TargetRegistry>().add(
      "npu", std::make_unique<Npu>()));
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<ToyDialect>();
  registerQGraph(registry);
  registry.addExtension(extendQGraph);
  registerQGraphPasses();
  return asMainReturnCode(MlirOptMain(argc, argv, "Toy compiler\n", registry));
}

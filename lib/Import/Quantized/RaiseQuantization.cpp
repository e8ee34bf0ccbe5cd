//===- RaiseQuantization.cpp - Quantized models to Q/DQ form --------------===//

#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Import/Quantized/Import.h"
#include "Simplify/Simplify.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <map>

namespace mlir::qgraph {

/// A float model may well scale its integer pixels, and that alone must not
/// make its first layer count as quantized.
static bool mayBeQuantized(ModuleOp module) {
  return containsOp(module, [](Operation *op) {
    auto constant = dyn_cast<arith::ConstantOp>(op);
    auto type = constant ? dyn_cast<ShapedType>(constant.getType()) : nullptr;
    return isa<math::RoundEvenOp, math::RoundOp, QuantizeOp, DequantizeOp>(
               op) ||
           (type && (type.getElementType().isInteger(8) ||
                     type.getElementType().isInteger(16))) ||
           isIntegerProduct(op);
  });
}

/// Codes that are not constant have at most one scale a channel, and 32 bits
/// only as the sums of a product. Anything else is ordinary arithmetic.
static bool isPlausible(const Formula &formula, Value source) {
  const Conversion &first =
      formula.quantize ? *formula.quantize : *formula.dequantize;
  if (isConstant(source))
    return true;
  if (first.bits == 32)
    return formula.dequantize && isAccumulator(source);
  return first.getAxes().size() <= 1 || formula.quantize;
}

namespace {
class Raiser {
public:
  explicit Raiser(ModuleOp module)
      : module(module), builder(module.getContext()) {}

  bool run() {
    SmallVector<Operation *> ops;
    module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isa<linalg::LinalgOp, QuantizeOp, DequantizeOp>(op))
        return WalkResult::advance();
      ops.push_back(op);
      return WalkResult::skip();
    });
    for (Operation *op : ops) {
      if (!isa<linalg::LinalgOp>(op))
        foldConstant(op);
      else if (linalg::LinalgOp elementwise = asElementwise(op))
        raiseFormulas(elementwise);
    }
    alignScales();

    // What a formula replaced must no longer count as a reader of the sums.
    eraseDeadOps(module);
    module.walk([&](linalg::LinalgOp op) {
      changed |= raiseIntegerProduct(builder, op);
    });
    for (const Layer &layer : findLayers(module))
      if (matchProduct(layer.anchor))
        for (const LayerOperand &operand : layer.operands)
          if (operand.role == OperandRole::Activation)
            sinkDequantize(*operand.edge);
    return changed;
  }

private:
  /// Replaces each formula that ends in the body of `op` with quantize and
  /// dequantize ops. The rest of the body then reads their result as a new
  /// input.
  void raiseFormulas(linalg::LinalgOp op) {
    auto generic = dyn_cast<linalg::GenericOp>(op.getOperation());
    Value yielded = getYielded(op);
    bool hasDeadSteps = false;
    builder.moveTo(op);
    for (Operation &step : op.getBlock()->without_terminator()) {
      if (step.getNumResults() != 1 ||
          !(generic || step.getResult(0) == yielded))
        continue;
      BodyValue end{op, step.getResult(0)};
      std::optional<Formula> formula = matchFormula(end);
      if (!formula)
        continue;
      Value source = materialize(builder, formula->source);
      Value value = isPlausible(*formula, source) ? source : nullptr;
      if (value && formula->quantize)
        value = builder.quantize(value, *formula->quantize);
      if (!value) {
        if (source.use_empty())
          source.getDefiningOp()->erase();
        continue;
      }
      if (formula->dequantize)
        value = builder.dequantize(value, *formula->dequantize);
      else if (auto quantize = value.getDefiningOp<QuantizeOp>();
               quantize && !quantize.getDivide())
        multiplying.push_back(quantize);
      replace(end, value);
      hasDeadSteps |= end.scalar != yielded;
      changed = true;
    }
    if (hasDeadSteps)
      pruneInputs(generic);
  }

  /// Brings the conversions of weights that came as casts into the same form.
  void foldConstant(Operation *op) {
    Value input = op->getOperand(0);
    if (!isConstant(input))
      return;
    builder.moveTo(op);
    if (auto quantize = dyn_cast<QuantizeOp>(op)) {
      if (std::optional<Conversion> conversion = readConversion(quantize))
        if (Value codes = builder.quantizeConstant(input, *conversion))
          replaceResult(quantize, codes);
    } else if (!input.getDefiningOp<arith::ConstantOp>() &&
               readConstant(input)) {
      if (auto conversion = readConversion(cast<DequantizeOp>(op)))
        replaceResult(op->getResult(0), builder.dequantize(input, *conversion));
    }
  }

  /// Two scales may share a reciprocal. The model means the one with which it
  /// dequantizes.
  void alignScales() {
    if (multiplying.empty())
      return;
    std::map<float, float> byReciprocal;
    module.walk([&](DequantizeOp op) {
      std::optional<Conversion> conversion =
          isConstant(op.getInput()) ? std::nullopt : readConversion(op);
      if (conversion)
        for (double scale : conversion->scale.values)
          byReciprocal.emplace(1 / float(scale), scale);
    });
    for (QuantizeOp op : multiplying) {
      std::optional<Conversion> conversion = readConversion(op);
      if (!conversion)
        continue;
      for (double &scale : conversion->scale.values)
        if (auto found = byReciprocal.find(1 / float(scale));
            found != byReciprocal.end())
          scale = found->second;
      builder.moveTo(op);
      op.getScaleMutable().set(
          builder.createParameter<float>(conversion->scale, op.getAxes(), op));
    }
  }

  /// view(dequantize(q)) = dequantize(view(q)), which lets a layer read
  /// integers.
  void sinkDequantize(OpOperand &edge) {
    auto [root, views] = peelViews(edge.get());
    auto dequantize = root.getDefiningOp<DequantizeOp>();
    if (views.empty() || !dequantize || !dequantize.getAxes().empty() ||
        isConstant(root))
      return;
    builder.moveTo(views.back());
    Value codes = cloneViews(builder, views, dequantize.getInput());
    edge.set(cloneOnto(builder, dequantize, codes));
    changed = true;
  }

  void replaceResult(Value result, Value replacement) {
    result.replaceAllUsesWith(replacement);
    changed = true;
  }

  ModuleOp module;
  ConversionBuilder builder;
  /// The new quantize ops whose scale is known only by its reciprocal.
  SmallVector<QuantizeOp> multiplying;
  bool changed = false;
};
} // namespace

bool raiseQuantization(ModuleOp module) {
  return mayBeQuantized(module) && Raiser(module).run();
}

} // namespace mlir::qgraph

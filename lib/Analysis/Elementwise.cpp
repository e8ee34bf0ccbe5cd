//===- Elementwise.cpp - What an elementwise op computes ------------------===//

#include "Analysis/Elementwise.h"
#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::qgraph {

/// The identity map, except that a unit axis may be indexed by 0.
static bool isIdentityOn(AffineMap map, ArrayRef<int64_t> shape) {
  if (map.getNumResults() != map.getNumDims())
    return false;
  for (auto [axis, expr] : llvm::enumerate(map.getResults()))
    if (expr != getAffineDimExpr(axis, map.getContext()) &&
        !(shape[axis] == 1 && expr == 0))
      return false;
  return true;
}

linalg::LinalgOp asElementwise(Operation *op) {
  auto map = dyn_cast_or_null<linalg::LinalgOp>(op);
  if (!map || !isSimpleMap(map) || map.hasIndexSemantics() ||
      !map.getIndexingMapsArray().back().isIdentity())
    return nullptr;
  return map;
}

bool isPointwise(linalg::LinalgOp op, OpOperand *operand) {
  ArrayRef<int64_t> shape = getShape(op->getResult(0));
  return op.isDpsInput(operand) &&
         isa<RankedTensorType>(operand->get().getType()) &&
         getShape(operand->get()) == shape &&
         isIdentityOn(op.getMatchingIndexingMap(operand), shape);
}

Value getWidened(Operation *op) {
  linalg::LinalgOp generic = asElementwise(op);
  if (!generic || generic.getNumDpsInputs() != 1 ||
      !llvm::hasNItems(*generic.getBlock(), 2) ||
      !isPointwise(generic, generic.getDpsInputOperand(0)))
    return nullptr;
  auto cast = getYielded(generic).getDefiningOp<arith::ExtFOp>();
  return cast && cast.getIn() == generic.getBlock()->getArgument(0)
             ? op->getOperand(0)
             : nullptr;
}

std::optional<std::array<OpOperand *, 2>> matchAdd(Operation *op) {
  if (!isa_and_nonnull<arith::AddFOp>(matchBinary(op)))
    return std::nullopt;
  std::array operands = {&op->getOpOperand(0), &op->getOpOperand(1)};
  for (OpOperand *operand : operands)
    if (!isPointwise(cast<linalg::LinalgOp>(op), operand) ||
        isConstant(operand->get()))
      return std::nullopt;
  return operands;
}

//===----------------------------------------------------------------------===//
// Clamps
//===----------------------------------------------------------------------===//

namespace {
/// Tracks each value of a body as a constant or as a clamp of the input.
struct ClampAnalysis {
  DenseMap<Value, double> constants;
  DenseMap<Value, Clamp> clamps;

  std::optional<double> getConstant(Value value) const {
    auto found = constants.find(value);
    return found != constants.end() ? found->second : readUniform(value);
  }

  /// max(a, b) or min(a, b), where one is a clamp and the other a constant.
  std::optional<Clamp> bound(Value a, Value b, bool isMax,
                             bool keepsNan) const {
    if (!clamps.contains(a))
      std::swap(a, b);
    std::optional<double> limit = getConstant(b);
    if (!clamps.contains(a) || !limit || std::isnan(*limit))
      return std::nullopt;
    auto value = static_cast<float>(*limit);
    float replacement = keepsNan ? NAN : value;
    return isMax ? clamps.at(a).then(value, INFINITY, replacement)
                 : clamps.at(a).then(-INFINITY, value, replacement);
  }

  bool same(Value a, Value b) const {
    std::optional<double> constant = getConstant(a);
    return a == b || (constant && constant == getConstant(b));
  }

  std::optional<Clamp> visitSelect(arith::SelectOp select) const {
    auto compare = select.getCondition().getDefiningOp<arith::CmpFOp>();
    if (!compare)
      return std::nullopt;
    using P = arith::CmpFPredicate;
    P predicate = compare.getPredicate();
    bool greater =
        llvm::is_contained({P::OGT, P::OGE, P::UGT, P::UGE}, predicate);
    if (!greater &&
        !llvm::is_contained({P::OLT, P::OLE, P::ULT, P::ULE}, predicate))
      return std::nullopt;
    Value a = compare.getLhs(), b = compare.getRhs();
    // With NaN, exactly the unordered comparisons hold.
    bool holdsForNan =
        llvm::is_contained({P::UGT, P::UGE, P::ULT, P::ULE}, predicate);
    bool keepsNan = clamps.contains(holdsForNan ? select.getTrueValue()
                                                : select.getFalseValue());
    if (same(a, select.getTrueValue()) && same(b, select.getFalseValue()))
      return bound(a, b, greater, keepsNan);
    if (same(b, select.getTrueValue()) && same(a, select.getFalseValue()))
      return bound(a, b, !greater, keepsNan);
    return std::nullopt;
  }

  std::optional<Clamp> visit(Operation *op) const {
    if (isa<arith::MaximumFOp, arith::MaxNumFOp, arith::MinimumFOp,
            arith::MinNumFOp>(op))
      return bound(op->getOperand(0), op->getOperand(1),
                   isa<arith::MaximumFOp, arith::MaxNumFOp>(op),
                   isa<arith::MaximumFOp, arith::MinimumFOp>(op));
    if (auto select = dyn_cast<arith::SelectOp>(op))
      return visitSelect(select);
    auto clamp = dyn_cast<math::ClampFOp>(op);
    if (!clamp || !clamps.contains(clamp.getValue()))
      return std::nullopt;
    std::optional<double> low = getConstant(clamp.getMin());
    std::optional<double> high = getConstant(clamp.getMax());
    if (!low || !high || !(*low <= *high))
      return std::nullopt;
    return clamps.at(clamp.getValue()).then(float(*low), float(*high));
  }
};
} // namespace

std::optional<Clamp> matchClamp(Operation *op) {
  linalg::LinalgOp generic = asElementwise(op);
  if (!generic || !getYielded(generic).getType().isF32() ||
      llvm::hasSingleElement(*generic.getBlock()))
    return std::nullopt;
  ClampAnalysis analysis;
  for (OpOperand *operand : generic.getDpsInputOperands()) {
    Value argument = generic.getMatchingBlockArgument(operand);
    if (std::optional<double> value = readUniform(operand->get()))
      analysis.constants[argument] = *value;
    else if (analysis.clamps.empty() && isPointwise(generic, operand))
      analysis.clamps[argument] = {operand, -INFINITY, INFINITY};
    else
      return std::nullopt;
  }
  for (Operation &step : generic.getBlock()->without_terminator()) {
    SmallVector<double> operands;
    for (Value operand : step.getOperands())
      if (std::optional<double> value = analysis.getConstant(operand))
        operands.push_back(*value);
    if (operands.size() == step.getNumOperands()) {
      std::optional<double> value = evaluateScalarOp(&step, operands);
      if (!value)
        return std::nullopt;
      analysis.constants[step.getResult(0)] = *value;
    } else if (std::optional<Clamp> clamp = analysis.visit(&step)) {
      analysis.clamps[step.getResult(0)] = *clamp;
    } else if (!isa<arith::CmpFOp>(step)) {
      return std::nullopt;
    }
  }
  auto found = analysis.clamps.find(getYielded(generic));
  if (found == analysis.clamps.end())
    return std::nullopt;
  return found->second;
}

//===----------------------------------------------------------------------===//
// Affine functions
//===----------------------------------------------------------------------===//

namespace {
/// a * x + b. A constant is a term that does not depend on x.
struct Term {
  double a = 0, b = 0;
  bool dependsOnInput = false;
};
} // namespace

static std::optional<Term> visitAffine(Operation *op, ArrayRef<Term> x) {
  if (llvm::none_of(x, [](Term term) { return term.dependsOnInput; })) {
    std::optional<double> value = evaluateScalarOp(
        op, llvm::map_to_vector(x, [](Term term) { return term.b; }));
    return value ? std::optional(Term{0, *value}) : std::nullopt;
  }
  auto scaled = [](Term term, double factor) {
    return Term{term.a * factor, term.b * factor, true};
  };
  if (isa<arith::AddFOp>(op))
    return Term{x[0].a + x[1].a, x[0].b + x[1].b, true};
  if (isa<arith::SubFOp>(op))
    return Term{x[0].a - x[1].a, x[0].b - x[1].b, true};
  if (isa<arith::NegFOp>(op))
    return scaled(x[0], -1);
  if (isa<arith::MulFOp>(op) && !x[0].dependsOnInput)
    return scaled(x[1], x[0].b);
  if (isa<arith::MulFOp, arith::DivFOp>(op) && !x[1].dependsOnInput)
    return scaled(x[0], isa<arith::MulFOp>(op) ? x[1].b : 1 / x[1].b);
  return std::nullopt;
}

std::optional<ChannelAffine> matchAffine(OpOperand &input,
                                         ArrayRef<int64_t> channelAxes) {
  linalg::LinalgOp op = asElementwise(input.getOwner());
  if (!op || !isPointwise(op, &input) ||
      op->getResult(0).getType() != input.get().getType())
    return std::nullopt;
  SmallVector<int64_t> channelShape = pick(getShape(input.get()), channelAxes);
  if (ShapedType::isDynamicShape(channelShape) ||
      llvm::is_contained(getShape(input.get()), 0))
    return std::nullopt;

  DenseMap<Value, Term> terms;
  terms[op.getMatchingBlockArgument(&input)] = {1, 0, true};
  SmallVector<std::pair<Value, std::vector<double>>> coefficients;
  for (OpOperand *operand : op.getDpsInputOperands()) {
    if (operand == &input)
      continue;
    if (!viewOverResult(op, operand, getConstantView(operand->get()))
             .variesOnlyAlong(channelAxes))
      return std::nullopt;
    std::optional<StridedConstant> constant = readOverResult(op, operand);
    if (!constant)
      return std::nullopt;
    coefficients.emplace_back(op.getMatchingBlockArgument(operand),
                              constant->gather<double>(channelAxes));
  }

  ChannelAffine affine;
  for (int64_t channel : llvm::seq(ShapedType::getNumElements(channelShape))) {
    for (auto &[argument, values] : coefficients)
      terms[argument] = {0, values[channel]};
    for (Operation &step : *op.getBlock()) {
      SmallVector<Term, 2> operands;
      for (Value operand : step.getOperands()) {
        if (!terms.contains(operand)) {
          std::optional<double> captured = readUniform(operand);
          if (!captured)
            return std::nullopt;
          terms[operand] = {0, *captured};
        }
        operands.push_back(terms[operand]);
      }
      if (isa<linalg::YieldOp>(step))
        break;
      std::optional<Term> term = visitAffine(&step, operands);
      if (!term)
        return std::nullopt;
      terms[step.getResult(0)] = *term;
    }
    Term result = terms[getYielded(op)];
    if (!std::isfinite(result.a) || !std::isfinite(result.b))
      return std::nullopt;
    affine.scale.push_back(result.a);
    affine.shift.push_back(result.b);
  }
  return affine;
}

} // namespace mlir::qgraph

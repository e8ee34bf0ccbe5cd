//===- Steps.cpp - Elementwise arithmetic, one step at a time -------------===//

#include "Import/Quantized/Steps.h"
#include "Analysis/Builders.h"
#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qgraph {

/// How many ops in a body may compute a constant. It bounds each query.
constexpr unsigned kMaxDepth = 4;
constexpr int64_t kVariable = std::numeric_limits<int64_t>::max();

static bool isInBody(BodyValue point) {
  return point.scalar.getParentBlock() == point.op.getBlock();
}

/// The input of its op that `point` reads element by element, or null.
static Value getTensor(BodyValue point) {
  OpOperand *operand = getOperandOf(point.op, point.scalar);
  return operand && isPointwise(point.op, operand) ? operand->get() : nullptr;
}

/// The size of the largest constant that a scalar is computed from, or
/// kVariable if it is no constant. In `weight * scale` both operands are
/// constants, and the larger is taken for the weight.
static int64_t countConstants(BodyValue point, unsigned depth = 0) {
  OpOperand *operand = getOperandOf(point.op, point.scalar);
  if (operand || !isInBody(point)) {
    Value value = operand ? operand->get() : point.scalar;
    if (!isConstant(value))
      return kVariable;
    auto type = dyn_cast<ShapedType>(getViewRoot(value).getType());
    return type && type.hasStaticShape() ? type.getNumElements() : 1;
  }
  Operation *op = point.scalar.getDefiningOp();
  if (depth == kMaxDepth || !isEvaluable(op))
    return kVariable;
  int64_t extent = 1;
  for (Value scalar : op->getOperands())
    extent = std::max(extent, countConstants({point.op, scalar}, depth + 1));
  return extent;
}

static std::optional<Channels> readInput(linalg::LinalgOp op,
                                         OpOperand *operand) {
  std::optional<StridedConstant> constant = readOverResult(op, operand);
  if (!constant || llvm::is_contained(constant->shape, 0))
    return std::nullopt;
  SmallVector<int64_t> axes = constant->getStoredAxes({});
  if (ShapedType::isDynamicShape(pick(constant->shape, axes)))
    return std::nullopt;
  return Channels(axes, constant->gather<double>(axes));
}

std::optional<Channels> readChannels(BodyValue point) {
  if (countConstants(point) == kVariable)
    return std::nullopt;
  if (OpOperand *operand = getOperandOf(point.op, point.scalar))
    return readInput(point.op, operand);
  if (!isInBody(point))
    return readUniform(point.scalar);
  Operation *op = point.scalar.getDefiningOp();
  SmallVector<Channels, 2> operands;
  for (Value scalar : op->getOperands()) {
    std::optional<Channels> operand = readChannels({point.op, scalar});
    if (!operand)
      return std::nullopt;
    operands.push_back(std::move(*operand));
  }
  return combine(operands, [&](ArrayRef<double> x) {
    return evaluateScalarOp(op, x).value_or(NAN);
  });
}

//===----------------------------------------------------------------------===//
// Walking back
//===----------------------------------------------------------------------===//

/// The operands of a symmetric op, with the variable first.
static std::pair<Value, Value> orderOperands(linalg::LinalgOp owner,
                                             Operation *op) {
  Value a = op->getOperand(0), b = op->getOperand(1);
  if (countConstants({owner, a}) < countConstants({owner, b}))
    std::swap(a, b);
  return {a, b};
}

static Step makeBound(BodyValue input, Value bound, bool isUpper) {
  return {Step::Clamp, input, isUpper ? nullptr : bound,
          isUpper ? bound : nullptr};
}

/// Whether a comparison is true for a greater left side, or for a smaller one.
static std::optional<bool> testsGreater(Operation *op) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  if (auto compare = dyn_cast_or_null<arith::CmpFOp>(op)) {
    F predicate = compare.getPredicate();
    if (llvm::is_contained({F::OGT, F::OGE, F::UGT, F::UGE}, predicate))
      return true;
    if (llvm::is_contained({F::OLT, F::OLE, F::ULT, F::ULE}, predicate))
      return false;
  } else if (auto compare = dyn_cast_or_null<arith::CmpIOp>(op)) {
    if (llvm::is_contained({I::sgt, I::sge}, compare.getPredicate()))
      return true;
    if (llvm::is_contained({I::slt, I::sle}, compare.getPredicate()))
      return false;
  }
  return std::nullopt;
}

static std::optional<Step> matchStep(BodyValue point, unsigned depth);

/// x > c ? c : y is min(y, c), if y is x, perhaps bounded from below and cast
/// to an integer. The mirror images are alike.
static std::optional<Step> matchSelect(linalg::LinalgOp owner,
                                       arith::SelectOp select, unsigned depth) {
  Operation *compare = select.getCondition().getDefiningOp();
  std::optional<bool> greater = testsGreater(compare);
  if (!greater || depth == kMaxDepth)
    return std::nullopt;
  auto [x, threshold] = orderOperands(owner, compare);
  bool isUpper = *greater == (x == compare->getOperand(0));
  Value bound = select.getTrueValue(), kept = select.getFalseValue();
  if (countConstants({owner, bound}) > countConstants({owner, kept}) ||
      bound == x) {
    std::swap(bound, kept);
    isUpper = !isUpper;
  }
  if (bound != threshold) {
    std::optional<Channels> a = readChannels({owner, bound});
    std::optional<Channels> b = readChannels({owner, threshold});
    // The largest i32 is no f32, so a cast compares with its neighbour.
    if (!a || !b || !a->isUniform() || !b->isUniform() ||
        static_cast<float>((*a)[0]) != (*b)[0])
      return std::nullopt;
  }
  for (Value y = kept; y != x;) {
    std::optional<Step> step = matchStep({owner, y}, ++depth);
    if (!step || depth == kMaxDepth ||
        !(y.getDefiningOp<arith::FPToSIOp>() ||
          (step->kind == Step::Clamp &&
           !(isUpper ? step->upper : step->operand))))
      return std::nullopt;
    y = step->input.scalar;
  }
  return makeBound({owner, kept}, bound, isUpper);
}

static std::optional<Step> matchStep(BodyValue point, unsigned depth) {
  using namespace arith;
  Operation *op = point.scalar.getDefiningOp();
  if (!op || !isInBody(point) || op->getNumOperands() == 0)
    return std::nullopt;
  BodyValue first{point.op, op->getOperand(0)};
  auto symmetric = [&](Step::Kind kind) {
    auto [variable, constant] = orderOperands(point.op, op);
    return Step{kind, {point.op, variable}, constant};
  };
  auto bound = [&](bool isUpper) {
    Step step = symmetric(Step::Clamp);
    return makeBound(step.input, step.operand, isUpper);
  };
  return TypeSwitch<Operation *, std::optional<Step>>(op)
      .Case<AddFOp, AddIOp>([&](auto) { return symmetric(Step::Add); })
      .Case([&](MulFOp) { return symmetric(Step::Multiply); })
      .Case<SubFOp, SubIOp>(
          [&](auto sub) { return Step{Step::Subtract, first, sub.getRhs()}; })
      .Case([&](DivFOp div) { return Step{Step::Divide, first, div.getRhs()}; })
      .Case<MaximumFOp, MaxNumFOp, MaxSIOp>([&](auto) { return bound(false); })
      .Case<MinimumFOp, MinNumFOp, MinSIOp>([&](auto) { return bound(true); })
      .Case([&](math::ClampFOp clamp) {
        return Step{Step::Clamp, first, clamp.getMin(), clamp.getMax()};
      })
      .Case(
          [&](SelectOp choice) { return matchSelect(point.op, choice, depth); })
      .Case([&](math::RoundEvenOp) { return Step{Step::RoundEven, first}; })
      .Case([&](math::RoundOp) { return Step{Step::RoundAway, first}; })
      .Case<FPToSIOp, FPToUIOp, SIToFPOp, UIToFPOp, ExtSIOp, ExtUIOp, TruncIOp>(
          [&](auto) {
            return Step{Step::Cast, first, nullptr, nullptr,
                        isa<UIToFPOp, ExtUIOp>(op)};
          })
      .Default([](Operation *) { return std::nullopt; });
}

std::optional<Step> stepBack(BodyValue point) {
  if (Value tensor = getTensor(point)) {
    linalg::LinalgOp producer = asElementwise(tensor.getDefiningOp());
    if (!producer)
      return std::nullopt;
    point = {producer, getYielded(producer)};
  }
  return matchStep(point, 0);
}

//===----------------------------------------------------------------------===//
// Cutting bodies
//===----------------------------------------------------------------------===//

Value materialize(OpBuilder &builder, BodyValue point) {
  if (Value tensor = getTensor(point))
    return tensor;
  linalg::LinalgOp op = point.op;
  Value init =
      createEmptyLike(builder, op.getDpsInits()[0], point.scalar.getType());
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Value prefix = createGeneric(
      b, op.getDpsInputs(), init, op.getIndexingMapsArray(),
      op.getIteratorTypesArray(), [&](OpBuilder &nested, ValueRange arguments) {
        IRMapping mapping;
        mapping.map(op.getRegionInputArgs(), arguments);
        for (Operation &step : op.getBlock()->without_terminator())
          if (!mapping.contains(point.scalar))
            nested.clone(step, mapping);
        return mapping.lookupOrDefault(point.scalar);
      });
  return pruneInputs(prefix.getDefiningOp<linalg::GenericOp>()).getResult(0);
}

void replace(BodyValue point, Value tensor) {
  Block &body = *point.op.getBlock();
  if (body.back().getOperand(0) == point.scalar)
    return point.op->getResult(0).replaceAllUsesWith(tensor);
  auto generic = cast<linalg::GenericOp>(point.op.getOperation());
  SmallVector<AffineMap> maps = generic.getIndexingMapsArray();
  maps.push_back(AffineMap(maps.back()));
  point.scalar.replaceAllUsesWith(body.insertArgument(
      generic.getNumDpsInputs(), point.scalar.getType(), generic.getLoc()));
  generic.getInputsMutable().append(tensor);
  generic.setIndexingMapsAttr(Builder(generic).getAffineMapArrayAttr(maps));
}

linalg::GenericOp pruneInputs(linalg::GenericOp op) {
  IRRewriter rewriter(op);
  (void)runRegionDCE(rewriter, op->getRegions());
  return linalg::deduplicateOperandsAndRemoveDeadResults(
             rewriter, op, /*removeOutputs=*/false)
      .value_or(op);
}

} // namespace mlir::qgraph

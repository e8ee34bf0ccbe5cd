//===- Digits.cpp - Following an index through views ----------------------===//

#include "Analysis/Digits.h"
#include "Analysis/Queries.h"
#include "Analysis/Views.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

Value Digit::read(ImplicitLocOpBuilder &b, ValueRange position) const {
  if (isFixed())
    return arith::ConstantIndexOp::create(b, unit);
  Value index = b.createOrFold<arith::DivUIOp>(
      position[axis], arith::ConstantIndexOp::create(b, unit));
  if (ShapedType::isDynamic(size))
    return index;
  return arith::RemUIOp::create(b, index,
                                arith::ConstantIndexOp::create(b, size));
}

Digits getDigits(Value tensor) {
  Digits digits;
  for (auto [axis, size] : llvm::enumerate(getShape(tensor)))
    if (size != 1)
      digits.push_back({int64_t(axis), 1, size});
  return digits;
}

static auto getVarying(Digits &digits) {
  return llvm::make_filter_range(
      digits, [](const Digit &digit) { return !digit.isFixed(); });
}

/// Whether the digit keeps its meaning when an axis before its own is merged.
static bool endsWithin(const Digit &digit, int64_t extent) {
  return ShapedType::isStatic(extent) && digit.size > 0 &&
         extent % (digit.unit * digit.size) == 0;
}

static bool leads(ArrayRef<int64_t> group, int64_t axis,
                  ArrayRef<int64_t> shape) {
  return llvm::all_of(
      group, [&](int64_t other) { return other >= axis || shape[other] == 1; });
}

static bool merge(Digit &digit, ArrayRef<ReassociationIndices> groups,
                  ArrayRef<int64_t> shape) {
  const auto *group = llvm::find_if(groups, [&](ArrayRef<int64_t> axes) {
    return llvm::is_contained(axes, digit.axis);
  });
  if (group == groups.end() || (!leads(*group, digit.axis, shape) &&
                                !endsWithin(digit, shape[digit.axis])))
    return false;
  for (int64_t axis = digit.axis + 1; axis <= group->back(); ++axis) {
    if (shape[axis] <= 0)
      return false;
    digit.unit *= shape[axis];
  }
  digit.axis = group - groups.begin();
  return true;
}

static bool split(Digit &digit, ArrayRef<ReassociationIndices> groups,
                  ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> group = groups[digit.axis];
  for (int64_t axis : llvm::reverse(group)) {
    digit.axis = axis;
    if (leads(group, axis, shape) || endsWithin(digit, shape[axis]))
      return true;
    if (shape[axis] <= 0 || digit.unit % shape[axis] != 0)
      return false;
    digit.unit /= shape[axis];
  }
  return false;
}

/// Merges all axes of `from`, and splits them into those of `to`.
static std::optional<Digits> regroup(Digits digits, Value from, Value to) {
  if (!isa<RankedTensorType>(from.getType()) ||
      !isa<RankedTensorType>(to.getType()))
    return std::nullopt;
  auto allAxes = [](Value tensor) {
    return llvm::to_vector<2>(llvm::seq(getTensorType(tensor).getRank()));
  };
  for (Digit &digit : getVarying(digits))
    if (!merge(digit, allAxes(from), getShape(from)) ||
        !split(digit, allAxes(to), getShape(to)))
      return std::nullopt;
  return digits;
}

static std::optional<Digits> moveThroughReshape(Digits digits, Operation *op,
                                                bool toResult) {
  if (isa<tensor::CastOp>(op) && isReshape(op))
    return digits;
  if (isa<tensor::ReshapeOp>(op))
    return toResult ? regroup(digits, op->getOperand(0), op->getResult(0))
                    : regroup(digits, op->getResult(0), op->getOperand(0));
  auto expand = dyn_cast<tensor::ExpandShapeOp>(op);
  auto collapse = dyn_cast<tensor::CollapseShapeOp>(op);
  if (!expand && !collapse)
    return std::nullopt;
  auto groups = expand ? expand.getReassociationIndices()
                       : collapse.getReassociationIndices();
  ArrayRef<int64_t> fine =
      getShape(expand ? expand.getResult() : collapse.getSrc());
  auto *move = bool(expand) == toResult ? split : merge;
  for (Digit &digit : getVarying(digits))
    if (!move(digit, groups, fine))
      return std::nullopt;
  return digits;
}

std::optional<Digits> moveToLoops(Digits digits, OpOperand &operand) {
  AffineMap map = cast<linalg::LinalgOp>(operand.getOwner())
                      .getMatchingIndexingMap(&operand);
  for (Digit &digit : getVarying(digits)) {
    auto loop = dyn_cast<AffineDimExpr>(map.getResult(digit.axis));
    if (!loop)
      return std::nullopt;
    digit.axis = loop.getPosition();
  }
  return digits;
}

std::optional<Digits> moveDigits(Digits digits, OpOperand &from,
                                 OpOperand &to) {
  std::optional<Digits> moved = moveToLoops(std::move(digits), from);
  std::optional<SmallVector<int64_t>> axes =
      getAxisOfLoop(cast<linalg::LinalgOp>(to.getOwner()), &to);
  if (!moved || !axes)
    return std::nullopt;
  for (Digit &digit : getVarying(*moved)) {
    digit.axis = (*axes)[digit.axis];
    if (digit.axis < 0)
      return std::nullopt;
  }
  return moved;
}

std::optional<Digits> moveToOperand(Digits digits, OpOperand &operand) {
  if (auto op = dyn_cast<linalg::LinalgOp>(operand.getOwner()))
    return moveDigits(std::move(digits), *op.getDpsInitOperand(0), operand);
  return moveThroughReshape(std::move(digits), operand.getOwner(),
                            /*toResult=*/false);
}

std::optional<Digits> moveToResult(Digits digits, OpOperand &operand) {
  if (auto op = dyn_cast<linalg::LinalgOp>(operand.getOwner()))
    return moveDigits(std::move(digits), operand, *op.getDpsInitOperand(0));
  return moveThroughReshape(std::move(digits), operand.getOwner(),
                            /*toResult=*/true);
}

} // namespace mlir::qgraph

//===- SubIndices.cpp - Following an index through views ------------------===//

#include "Analysis/SubIndices.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

Value SubIndex::read(ImplicitLocOpBuilder &b, ValueRange position) const {
  if (isFixed())
    return arith::ConstantIndexOp::create(b, stride);
  Value index = b.createOrFold<arith::DivUIOp>(
      position[axis], arith::ConstantIndexOp::create(b, stride));
  if (ShapedType::isDynamic(size))
    return index;
  return arith::RemUIOp::create(b, index,
                                arith::ConstantIndexOp::create(b, size));
}

SubIndices getSubIndices(Value tensor) {
  SubIndices parts;
  for (auto [axis, size] : llvm::enumerate(getShape(tensor)))
    if (size != 1)
      parts.push_back({int64_t(axis), 1, size});
  return parts;
}

/// Whether the sub-index keeps its meaning when an axis before its own is
/// merged.
static bool endsWithin(const SubIndex &part, int64_t extent) {
  return ShapedType::isStatic(extent) && part.size > 0 &&
         extent % (part.stride * part.size) == 0;
}

/// Whether only axes of size 1 come before `axis` in its group.
static bool leads(ArrayRef<int64_t> group, int64_t axis,
                  ArrayRef<int64_t> shape) {
  return llvm::all_of(
      group, [&](int64_t other) { return other >= axis || shape[other] == 1; });
}

/// Follows `part` from a tensor of `shape` into one whose axes merge `groups`.
static bool merge(SubIndex &part, ArrayRef<ReassociationIndices> groups,
                  ArrayRef<int64_t> shape) {
  const auto *group = llvm::find_if(groups, [&](ArrayRef<int64_t> axes) {
    return llvm::is_contained(axes, part.axis);
  });
  if (group == groups.end() ||
      (!leads(*group, part.axis, shape) && !endsWithin(part, shape[part.axis])))
    return false;
  for (int64_t axis = part.axis + 1; axis <= group->back(); ++axis) {
    if (shape[axis] <= 0)
      return false;
    part.stride *= shape[axis];
  }
  part.axis = group - groups.begin();
  return true;
}

/// The way back. Fails if `part` would span two of the axes of `shape`.
static bool split(SubIndex &part, ArrayRef<ReassociationIndices> groups,
                  ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> group = groups[part.axis];
  for (int64_t axis : llvm::reverse(group)) {
    part.axis = axis;
    if (leads(group, axis, shape) || endsWithin(part, shape[axis]))
      return true;
    if (shape[axis] <= 0 || part.stride % shape[axis] != 0)
      return false;
    part.stride /= shape[axis];
  }
  return false;
}

/// A tensor.reshape merges all axes of `from`, and splits them into those of
/// `to`.
static bool regroup(SubIndex &part, Value from, Value to) {
  auto allAxes = [](Value tensor) {
    return llvm::to_vector<2>(llvm::seq(getTensorType(tensor).getRank()));
  };
  return merge(part, allAxes(from), getShape(from)) &&
         split(part, allAxes(to), getShape(to));
}

/// Applies `move` to each part that is not fixed, and fails where it does.
static MaybeSubIndices moveEach(MaybeSubIndices parts,
                                function_ref<bool(SubIndex &)> move) {
  auto moves = [&](SubIndex &part) { return part.isFixed() || move(part); };
  return parts && llvm::all_of(*parts, moves) ? parts : std::nullopt;
}

/// `from` and `to` are the operand and the result of `op`, in either order.
static MaybeSubIndices moveThroughReshape(MaybeSubIndices parts, Operation *op,
                                          Value from, Value to) {
  if (!isa<RankedTensorType>(from.getType()) ||
      !isa<RankedTensorType>(to.getType()))
    return std::nullopt;
  if (isa<tensor::CastOp>(op))
    return parts;
  if (isa<tensor::ReshapeOp>(op))
    return moveEach(parts,
                    [&](SubIndex &part) { return regroup(part, from, to); });
  auto expand = dyn_cast<tensor::ExpandShapeOp>(op);
  auto collapse = dyn_cast<tensor::CollapseShapeOp>(op);
  if (!expand && !collapse)
    return std::nullopt;
  auto groups = expand ? expand.getReassociationIndices()
                       : collapse.getReassociationIndices();
  Value expanded = expand ? expand.getResult() : collapse.getSrc();
  auto *move = to == expanded ? split : merge;
  return moveEach(parts, [&](SubIndex &part) {
    return move(part, groups, getShape(expanded));
  });
}

MaybeSubIndices moveToLoops(MaybeSubIndices parts, OpOperand &operand) {
  AffineMap map = cast<linalg::LinalgOp>(operand.getOwner())
                      .getMatchingIndexingMap(&operand);
  return moveEach(std::move(parts), [&](SubIndex &part) {
    auto loop = dyn_cast<AffineDimExpr>(map.getResult(part.axis));
    if (loop)
      part.axis = loop.getPosition();
    return bool(loop);
  });
}

MaybeSubIndices moveBetweenOperands(MaybeSubIndices parts, OpOperand &from,
                                    OpOperand &to) {
  std::optional<SmallVector<int64_t>> axes =
      getAxisOfLoop(cast<linalg::LinalgOp>(to.getOwner()), &to);
  if (!axes)
    return std::nullopt;
  return moveEach(moveToLoops(std::move(parts), from), [&](SubIndex &part) {
    part.axis = (*axes)[part.axis];
    return part.axis >= 0;
  });
}

MaybeSubIndices moveToOperand(MaybeSubIndices parts, OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    return moveBetweenOperands(std::move(parts), *linalgOp.getDpsInitOperand(0),
                               operand);
  return moveThroughReshape(std::move(parts), op, op->getResult(0),
                            operand.get());
}

MaybeSubIndices moveToResult(MaybeSubIndices parts, OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    return moveBetweenOperands(std::move(parts), operand,
                               *linalgOp.getDpsInitOperand(0));
  return moveThroughReshape(std::move(parts), op, operand.get(),
                            op->getResult(0));
}

} // namespace mlir::qgraph

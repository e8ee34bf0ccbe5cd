//===- Broadcast.cpp - A tensor that is spread over a larger one ----------===//

#include "Lowering/Attention/Broadcast.h"
#include "Analysis/Views.h"
#include "Dialect/Common.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"
#include "qgraph/Matching.h"

namespace mlir::qgraph {

Broadcast Broadcast::whole(Value frame) {
  Broadcast result = {frame, {}, llvm::to_vector(getShape(frame))};
  for (auto [axis, size] : llvm::enumerate(result.frame))
    result.axes.push_back(size == 1 ? -1 : int64_t(axis));
  return result;
}

/// Fails if the op reads only the first index of a longer axis.
static std::optional<Broadcast> moveToInput(const Broadcast &result,
                                            OpOperand &input) {
  auto op = cast<linalg::LinalgOp>(input.getOwner());
  AffineMap resultMap = op.getIndexingMapsArray().back();
  Broadcast source = {input.get(), {}, result.frame};
  for (auto [loop, size] :
       llvm::zip(op.getMatchingIndexingMap(&input).getResults(),
                 op.getShape(&input))) {
    std::optional<unsigned> axis = resultMap.getResultPosition(loop);
    if (!axis && size != 1)
      return std::nullopt;
    source.axes.push_back(axis ? result.axes[*axis] : -1);
  }
  return source;
}

std::optional<Broadcast> Broadcast::findInput(Value scalar) const {
  auto op = tensor.getDefiningOp<linalg::LinalgOp>();
  auto argument = dyn_cast<BlockArgument>(scalar);
  if (!argument || argument.getOwner() != op.getBlock())
    return std::nullopt;
  std::optional<Broadcast> input =
      moveToInput(*this, *op.getMatchingOpOperand(argument));
  return input ? std::optional(input->skipViews()) : std::nullopt;
}

std::optional<double> Broadcast::findConstant(Value scalar) const {
  // PyTorch passes its numbers as f64.
  if (auto narrow = scalar.getDefiningOp<arith::TruncFOp>();
      narrow && narrow.getType().isF32())
    scalar = narrow.getIn();
  std::optional<Broadcast> input = findInput(scalar);
  return readFill(input ? input->tensor : scalar);
}

Broadcast Broadcast::skipViews() const {
  Broadcast result = *this;
  while (OpOperand *viewed = getRearranged(result.tensor.getDefiningOp())) {
    if (!isa<RankedTensorType>(viewed->get().getType()))
      break;
    if (isa<linalg::LinalgOp>(viewed->getOwner())) {
      std::optional<Broadcast> input = moveToInput(result, *viewed);
      if (!input)
        break;
      result = *input;
      continue;
    }
    SmallVector<int64_t> varying = result.axes;
    llvm::erase(varying, -1);
    ArrayRef<int64_t> shape = getShape(viewed->get()), rest = varying;
    if (!isReshape(viewed->getOwner()) ||
        shape.size() - llvm::count(shape, 1) != varying.size())
      break;
    result.tensor = viewed->get();
    result.axes = llvm::map_to_vector(shape, [&](int64_t size) {
      return size == 1 ? -1 : rest.consume_front();
    });
  }
  return result;
}

std::optional<int64_t> Broadcast::countRepeats() const {
  int64_t axis = rowAxis() - 1, repeats = 1;
  auto anyVariesUpTo = [&](int64_t last) {
    return llvm::any_of(axes,
                        [&](int64_t own) { return own >= 0 && own <= last; });
  };
  for (; anyVariesUpTo(axis) && !variesAlong(axis); --axis) {
    if (ShapedType::isDynamic(frame[axis]))
      return std::nullopt;
    repeats *= frame[axis];
  }
  while (axis >= 0 && (variesAlong(axis) || frame[axis] == 1))
    --axis;
  if (anyVariesUpTo(axis) || repeats > INT32_MAX)
    return std::nullopt;
  return repeats;
}

Layout Broadcast::getLayout() const {
  Layout layout(3);
  for (int64_t axis : llvm::seq(columnAxis() + 1))
    if (const int64_t *own = llvm::find(axes, axis); own != axes.end())
      layout[std::max<int64_t>(axis - rowAxis() + 1, 0)].push_back(
          own - axes.begin());
  return layout;
}

SmallVector<int64_t> findVaryingAxes(ArrayRef<Broadcast> tensors) {
  return llvm::filter_to_vector(
      llvm::seq(tensors.front().columnAxis() + 1), [&](int64_t axis) {
        return llvm::any_of(tensors, [&](const Broadcast &tensor) {
          return tensor.variesAlong(axis);
        });
      });
}

Broadcast combine(ImplicitLocOpBuilder &b, ArrayRef<Broadcast> inputs,
                  Type element, ElementBody body, int64_t columns) {
  Broadcast result = {nullptr, findVaryingAxes(inputs), inputs.front().frame};
  SmallVector<OpFoldResult> sizes;
  for (int64_t axis : result.axes) {
    const Broadcast *input = llvm::find_if(
        inputs, [&](const Broadcast &each) { return each.variesAlong(axis); });
    sizes.push_back(tensor::getMixedSize(b, b.getLoc(), input->tensor,
                                         llvm::find(input->axes, axis) -
                                             input->axes.begin()));
  }
  if (columns != 0) {
    result.axes.push_back(result.columnAxis());
    sizes.push_back(b.getIndexAttr(columns));
  }
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const Broadcast &input : inputs) {
    auto loops = llvm::map_to_vector(input.axes, [&](int64_t axis) {
      return axis < 0 ? b.getAffineConstantExpr(0)
                      : b.getAffineDimExpr(llvm::find(result.axes, axis) -
                                           result.axes.begin());
    });
    tensors.push_back(input.tensor);
    maps.push_back(AffineMap::get(sizes.size(), 0, loops, b.getContext()));
  }
  result.tensor = createMap(b, sizes, element, tensors, maps, body);
  return result;
}

ValueRange getGivenSizes(Operation *op) {
  auto reshape = dyn_cast_or_null<tensor::ReshapeOp>(op);
  auto sizes = reshape
                   ? reshape.getShape().getDefiningOp<tensor::FromElementsOp>()
                   : nullptr;
  return sizes && getElementTypeOrSelf(sizes.getType()).isIndex()
             ? sizes.getElements()
             : ValueRange();
}

bool isSizeOf(Value size, Value tensor, int64_t fromEnd) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || type.getRank() < fromEnd)
    return false;
  using Bounds = ValueBoundsConstraintSet;
  int64_t axis = type.getRank() - fromEnd;
  // Upstream's bounds do not look through a tensor.reshape.
  ValueRange given = getGivenSizes(tensor.getDefiningOp());
  return Bounds::compare(size, Bounds::EQ,
                         given.empty() ? Bounds::Variable(tensor, axis)
                                       : Bounds::Variable(given[axis]));
}

bool regroupsMatrices(Operation *op) {
  if (ValueRange sizes = getGivenSizes(op); sizes.size() >= 2)
    return isSizeOf(sizes[sizes.size() - 2], op->getOperand(0), 2) &&
           isSizeOf(sizes.back(), op->getOperand(0), 1);
  if (!isReshape(op))
    return false;
  ArrayRef<int64_t> from = getShape(op->getOperand(0));
  ArrayRef<int64_t> to = getShape(op->getResult(0));
  if (std::min(from.size(), to.size()) < 2)
    return false;
  if (isa<tensor::CastOp>(op))
    return true;
  auto expand = dyn_cast<tensor::ExpandShapeOp>(op);
  SmallVector<ReassociationIndices, 4> groups =
      expand ? expand.getReassociationIndices()
             : cast<tensor::CollapseShapeOp>(op).getReassociationIndices();
  // Dynamic sizes compare equal, so the groups must show it too.
  ArrayRef<int64_t> finer = expand ? to : from;
  return from.take_back(2) == to.take_back(2) &&
         llvm::all_of(ArrayRef(groups).take_back(2), [&](const auto &group) {
           return llvm::all_of(ArrayRef(group).drop_back(),
                               [&](int64_t axis) { return finer[axis] == 1; });
         });
}

} // namespace mlir::qgraph

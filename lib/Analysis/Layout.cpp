//===- Layout.cpp - Moving tensors to and from canonical form -------------===//

#include "Analysis/Layout.h"
#include "Analysis/Builders.h"
#include "Analysis/Views.h"
#include "Dialect/Common.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::qgraph {

SmallVector<int64_t> flatten(const Layout &layout) {
  SmallVector<int64_t> axes;
  for (const auto &group : layout)
    llvm::append_range(axes, group);
  return axes;
}

SmallVector<int64_t> getCanonicalShape(ArrayRef<int64_t> shape,
                                       const Layout &layout) {
  return llvm::map_to_vector(layout, [&](ArrayRef<int64_t> group) {
    SmallVector<int64_t> sizes = pick(shape, group);
    return ShapedType::isDynamicShape(sizes)
               ? ShapedType::kDynamic
               : ShapedType::getNumElements(sizes);
  });
}

SmallVector<int64_t> getCanonicalShape(const LayerOperand &operand) {
  return getCanonicalShape(getShape(operand.get()), operand.layout);
}

SmallVector<int64_t> getCanonicalResultShape(const Layer &layer) {
  return getCanonicalShape(getShape(layer.result), layer.resultLayout);
}

Value createEmptyLike(OpBuilder &builder, Value tensor, Type elementType) {
  Location loc = tensor.getLoc();
  return tensor::EmptyOp::create(
      builder, loc, tensor::getMixedSizes(builder, loc, tensor), elementType);
}

Value createTranspose(OpBuilder &builder, Value value,
                      ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return value;
  Location loc = value.getLoc();
  Value init = tensor::EmptyOp::create(
      builder, loc,
      applyPermutation(tensor::getMixedSizes(builder, loc, value), permutation),
      getTensorType(value).getElementType());
  return linalg::TransposeOp::create(builder, loc, value, init, permutation)
      ->getResult(0);
}

void setResultElementType(OpBuilder &builder, Operation *op, Type type) {
  auto linalgOp = cast<linalg::LinalgOp>(op);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(op);
  OpOperand *init = linalgOp.getDpsInitOperand(0);
  RankedTensorType result = getTensorType(init->get()).clone(type);
  init->set(createEmptyLike(builder, init->get(), type));
  linalgOp.getMatchingBlockArgument(init).setType(type);
  op->getResult(0).setType(result);
}

Value cloneView(OpBuilder &builder, Operation *view, Value source) {
  Type type = getTensorType(source).getElementType();
  if (auto copy = dyn_cast<linalg::LinalgOp>(view)) {
    Value init = createEmptyLike(builder, copy.getDpsInits().front(), type);
    if (auto transpose = dyn_cast<linalg::TransposeOp>(view))
      return linalg::TransposeOp::create(builder, view->getLoc(), source, init,
                                         transpose.getPermutation())
          ->getResult(0);
    ImplicitLocOpBuilder b(view->getLoc(), builder);
    AffineMap maps[] = {copy.getMatchingIndexingMap(getViewedOperand(view)),
                        copy.getIndexingMapsArray().back()};
    return createGeneric(b, source, init, maps, copy.getIteratorTypesArray(),
                         [](auto &, ValueRange x) { return x[0]; });
  }
  Operation *copy = builder.clone(*view);
  copy->removeDiscardableAttr(kLayerAttr);
  copy->setOperand(0, source);
  copy->getResult(0).setType(getTensorType(view->getResult(0)).clone(type));
  return copy->getResult(0);
}

Value cloneOnto(OpBuilder &builder, Operation *op, Value input) {
  Operation *copy = builder.clone(*op);
  copy->setOperand(0, input);
  Value result = copy->getResult(0);
  result.setType(getTensorType(result).clone(getShape(input)));
  return result;
}

Value createBroadcastLike(OpBuilder &builder, Value value,
                          ArrayRef<int64_t> axes, Value like) {
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq<int64_t>(axes.size()));
  llvm::sort(order, [&](int64_t a, int64_t b) { return axes[a] < axes[b]; });
  value = createTranspose(builder, value, order);
  SmallVector<int64_t> added;
  for (int64_t axis : llvm::seq(getTensorType(like).getRank()))
    if (!llvm::is_contained(axes, axis))
      added.push_back(axis);
  if (added.empty())
    return value;
  Value init =
      createEmptyLike(builder, like, getTensorType(value).getElementType());
  return linalg::BroadcastOp::create(builder, value.getLoc(), value, init,
                                     added)
      ->getResult(0);
}

namespace {
/// tensor --transpose--> --collapse--> merged --expand--> canonical.
struct Route {
  SmallVector<int64_t> permutation;
  SmallVector<ReassociationIndices> collapse, expand;
  SmallVector<int64_t> mergedShape;
};
} // namespace

static Route getRoute(ArrayRef<int64_t> shape, const Layout &layout) {
  SmallVector<int64_t> listed = flatten(layout);
  SmallVector<int64_t> canonical = getCanonicalShape(shape, layout);
  auto rank = static_cast<int64_t>(shape.size());
  Route route;
  ReassociationIndices leading;
  for (auto [index, group] : llvm::enumerate(layout)) {
    auto dim = static_cast<int64_t>(index);
    if (group.empty()) {
      (route.expand.empty() ? leading : route.expand.back()).push_back(dim);
      continue;
    }
    route.expand.push_back(std::exchange(leading, {}));
    route.expand.back().push_back(dim);
    route.mergedShape.push_back(canonical[dim]);
    route.collapse.emplace_back();
    auto append = [&](int64_t axis) {
      route.collapse.back().push_back(int64_t(route.permutation.size()));
      route.permutation.push_back(axis);
    };
    // Unlisted unit axes stay beside their neighbours, to spare a transpose.
    if (route.permutation.empty())
      for (int64_t axis = 0; !llvm::is_contained(listed, axis); ++axis)
        append(axis);
    for (int64_t axis : group) {
      append(axis);
      while (++axis < rank && !llvm::is_contained(listed, axis))
        append(axis);
    }
  }
  if (listed.empty())
    route.permutation = llvm::to_vector(llvm::seq(rank));
  return route;
}

static Value collapse(OpBuilder &builder, Value value,
                      ArrayRef<ReassociationIndices> groups) {
  if (groups.size() == getShape(value).size())
    return value;
  return tensor::CollapseShapeOp::create(builder, value.getLoc(), value,
                                         groups);
}

static Value expand(OpBuilder &builder, Value value,
                    ArrayRef<ReassociationIndices> groups,
                    ArrayRef<int64_t> shape) {
  if (groups.size() == shape.size())
    return value;
  return tensor::ExpandShapeOp::create(builder, value.getLoc(),
                                       getTensorType(value).clone(shape), value,
                                       groups);
}

Value toCanonical(OpBuilder &builder, Value value, const Layout &layout) {
  Route route = getRoute(getShape(value), layout);
  SmallVector<int64_t> shape = getCanonicalShape(getShape(value), layout);
  value = createTranspose(builder, value, route.permutation);
  value = collapse(builder, value, route.collapse);
  return expand(builder, value, route.expand, shape);
}

Value mergeLeadingAxes(OpBuilder &builder, Value value) {
  int64_t last = getTensorType(value).getRank() - 1;
  return toCanonical(
      builder, value,
      {llvm::to_vector<2>(llvm::seq(last - 1)), {last - 1}, {last}});
}

Value fromCanonical(OpBuilder &builder, Value canonical, const Layout &layout,
                    ArrayRef<int64_t> shape) {
  Route route = getRoute(shape, layout);
  Value value = collapse(builder, canonical, route.expand);
  value =
      expand(builder, value, route.collapse, pick(shape, route.permutation));
  return createTranspose(builder, value,
                         invertPermutationVector(route.permutation));
}

} // namespace mlir::qgraph

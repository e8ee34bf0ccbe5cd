//===- Views.cpp - Chains of ops that only move indices -------------------===//

#include "Analysis/Views.h"
#include "Dialect/Common.h"
#include "mlir/IR/Matchers.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Matching.h"

namespace mlir::qgraph {

/// Keeps a walk along views cheap on any graph. No constant is deeper.
constexpr unsigned kMaxSteps = 256;

SmallVector<int64_t> pick(ArrayRef<int64_t> values, ArrayRef<int64_t> indices) {
  return llvm::map_to_vector(indices, [&](int64_t i) { return values[i]; });
}

StridedView StridedView::coalesce() const {
  StridedView merged{{}, {}, offset};
  for (auto [size, stride] : llvm::zip_equal(shape, strides)) {
    if (size == 1)
      continue;
    if (!merged.shape.empty() && merged.strides.back() == size * stride) {
      merged.shape.back() *= size;
      merged.strides.back() = stride;
    } else {
      merged.shape.push_back(size);
      merged.strides.push_back(stride);
    }
  }
  return merged;
}

void StridedView::forEachRun(
    function_ref<void(int64_t, int64_t, int64_t, int64_t)> visit) const {
  constexpr int64_t kTransposedRun = 64;
  // Two leading unit axes ensure that there are rows and columns.
  StridedView merged = coalesce();
  SmallVector<int64_t> sizes = {1, 1}, steps = {0, 0};
  sizes.append(merged.shape);
  steps.append(merged.strides);
  int64_t columns = sizes.pop_back_val(), columnStride = steps.pop_back_val();
  int64_t rows = sizes.pop_back_val(), rowStride = steps.pop_back_val();
  int64_t run = columnStride > rowStride ? kTransposedRun : columns, to = 0;
  forEachOffset(sizes, steps, offset, [&](int64_t from) {
    for (int64_t column = 0; column < columns; column += run)
      for (int64_t row = 0; row < rows; ++row)
        visit(from + row * rowStride + column * columnStride, columnStride,
              std::min(run, columns - column), to + row * columns + column);
    to += rows * columns;
  });
}

bool StridedView::variesOnlyAlong(ArrayRef<int64_t> axes) const {
  return llvm::all_of(llvm::seq<int64_t>(shape.size()), [&](int64_t axis) {
    return !variesAlong(axis) || llvm::is_contained(axes, axis);
  });
}

StridedView getViewAlong(ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) {
  StridedView view{llvm::to_vector(shape), SmallVector<int64_t>(shape.size())};
  int64_t stride = 1;
  for (int64_t axis : llvm::reverse(axes)) {
    view.strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return view;
}

StridedView getRowMajorView(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return {};
  return getViewAlong(type.getShape(),
                      llvm::to_vector(llvm::seq(type.getRank())));
}

bool isReshape(Operation *op) {
  return isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp,
                         tensor::CastOp>(op) &&
         isa<RankedTensorType>(op->getOperand(0).getType()) &&
         isa<RankedTensorType>(op->getResult(0).getType());
}

bool isSimpleMap(linalg::LinalgOp op) {
  return op.hasPureTensorSemantics() && op.getNumDpsInits() == 1 &&
         op.getNumReductionLoops() == 0 &&
         !op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)) &&
         op.getIndexingMapsArray().back().isPermutation() &&
         llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) {
           return map.isProjectedPermutation(/*allowZeroInResults=*/true);
         });
}

bool isSimpleReduction(linalg::LinalgOp op) {
  return op->getNumOperands() == 2 && op->getNumResults() == 1 &&
         op.getNumReductionLoops() != 0 && !op.hasDynamicShape() &&
         !op.hasIndexSemantics() &&
         op.getIndexingMapsArray().front().isIdentity() &&
         op.getIndexingMapsArray().back().isProjectedPermutation(
             /*allowZeroInResults=*/true);
}

OpOperand *getViewedOperand(Operation *op) {
  if (isReshape(op))
    return &op->getOpOperand(0);
  if (auto slice = dyn_cast_or_null<tensor::ExtractSliceOp>(op))
    return op->getNumOperands() == 1 ? &slice.getSourceMutable() : nullptr;
  auto copy = dyn_cast_or_null<linalg::LinalgOp>(op);
  if (!copy || !llvm::hasSingleElement(*copy.getBlock()) || !isSimpleMap(copy))
    return nullptr;
  return getOperandOf(copy, getYielded(copy));
}

OpOperand *getRearranged(Operation *op) {
  if (isa_and_nonnull<tensor::ReshapeOp>(op))
    return &op->getOpOperand(0);
  return isa_and_nonnull<tensor::ExtractSliceOp>(op) ? nullptr
                                                     : getViewedOperand(op);
}

StridedView viewOverResult(linalg::LinalgOp op, OpOperand *operand,
                           const StridedView &source) {
  StridedView view = getViewAlong(getShape(op->getResult(0)), {});
  view.offset = source.offset;
  AffineMap resultMap = op.getIndexingMapsArray().back();
  for (auto [axis, expr] :
       llvm::enumerate(op.getMatchingIndexingMap(operand).getResults()))
    if (isa<AffineDimExpr>(expr))
      if (std::optional<unsigned> position = resultMap.getResultPosition(expr))
        view.strides[*position] = source.strides[axis];
  return view;
}

std::optional<StridedView> applyView(Operation *op, const StridedView &source) {
  if (auto copy = dyn_cast<linalg::LinalgOp>(op))
    return viewOverResult(copy, getViewedOperand(op), source);
  StridedView view = getViewAlong(getShape(op->getResult(0)), {});
  view.offset = source.offset;
  if (isa<tensor::CastOp>(op)) {
    view.strides = source.strides;
  } else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    view.strides.clear();
    for (auto [axis, stride] : llvm::enumerate(source.strides)) {
      view.offset += stride * slice.getStaticOffset(axis);
      if (!dropped[axis])
        view.strides.push_back(stride * slice.getStaticStride(axis));
    }
  } else if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    for (auto [axis, group] :
         llvm::enumerate(expand.getReassociationIndices())) {
      int64_t stride = source.strides[axis];
      for (int64_t part : llvm::reverse(group)) {
        if (stride != 0 && ShapedType::isDynamic(view.shape[part]))
          return std::nullopt;
        view.strides[part] = stride;
        stride *= view.shape[part];
      }
    }
  } else {
    for (auto [axis, group] : llvm::enumerate(
             cast<tensor::CollapseShapeOp>(op).getReassociationIndices())) {
      std::optional<int64_t> next;
      for (int64_t part : llvm::reverse(group)) {
        if (source.shape[part] == 1)
          continue;
        if (next && source.strides[part] != *next)
          return std::nullopt;
        if (!next)
          view.strides[axis] = source.strides[part];
        next = source.strides[part] * std::max<int64_t>(source.shape[part], 1);
      }
    }
  }
  return view;
}

ViewChain traceViews(Value value, bool throughAnnotations) {
  SmallVector<Operation *> ops;
  for (unsigned step = 0; step < kMaxSteps; ++step) {
    if (auto annotate = value.getDefiningOp<AnnotateOp>();
        annotate && throughAnnotations) {
      value = annotate.getInput();
    } else if (OpOperand *source = getViewedOperand(value.getDefiningOp())) {
      ops.push_back(source->getOwner());
      value = source->get();
    } else {
      break;
    }
  }
  ViewChain chain{value, {}, getRowMajorView(value)};
  if (SplatElementsAttr splat; matchPattern(value, m_Constant(&splat)))
    chain.view = getViewAlong(getShape(value), {});
  for (Operation *op : llvm::reverse(ops)) {
    if (std::optional<StridedView> view = applyView(op, chain.view)) {
      chain.view = *view;
      chain.ops.push_back(op);
    } else {
      chain = {op->getResult(0), {}, getRowMajorView(op->getResult(0))};
    }
  }
  return chain;
}

bool takesFirstRows(tensor::ExtractSliceOp slice) {
  ArrayRef<int64_t> shape = getShape(slice.getSource());
  if (shape.size() < 2 ||
      slice.getDroppedDims().find_last() >= int(shape.size()) - 2 ||
      !slice.hasUnitStride() || !slice.hasZeroOffset())
    return false;
  return llvm::all_of(llvm::seq(shape.size()), [&](size_t axis) {
    return axis + 2 == shape.size() ||
           (shape[axis] > 0 && shape[axis] == slice.getStaticSizes()[axis]);
  });
}

Value skipPrivateViews(Value value) {
  for (unsigned step = 0; step < kMaxSteps && value.hasOneUse(); ++step) {
    OpOperand *source = getViewedOperand(value.getDefiningOp());
    if (!source)
      break;
    value = source->get();
  }
  return value;
}

Value getViewRoot(Value value) { return traceViews(value).root; }

std::optional<SmallVector<int64_t>>
collapseAxes(ArrayRef<int64_t> axes, ArrayRef<ReassociationIndices> runs,
             function_ref<bool(int64_t)> counts) {
  SmallVector<int64_t> collapsed;
  while (!axes.empty()) {
    const auto *run = llvm::find_if(runs, [&](ArrayRef<int64_t> merged) {
      return llvm::is_contained(merged, axes.front());
    });
    if (run == runs.end())
      return std::nullopt;
    for (int64_t axis : *run)
      if (counts(axis) && (axes.empty() || axes.consume_front() != axis))
        return std::nullopt;
    collapsed.push_back(run - runs.begin());
  }
  return collapsed;
}

std::optional<SmallVector<int64_t>> followChannels(Operation *view,
                                                   ArrayRef<int64_t> axes) {
  ArrayRef<int64_t> shape = getShape(getViewedOperand(view)->get());
  SmallVector<int64_t> followed;
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(view)) {
    for (int64_t axis : axes)
      llvm::append_range(followed, expand.getReassociationIndices()[axis]);
  } else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(view)) {
    auto varies = [&](int64_t axis) { return shape[axis] != 1; };
    return collapseAxes(llvm::filter_to_vector(axes, varies),
                        collapse.getReassociationIndices(), varies);
  } else if (auto copy = dyn_cast<linalg::LinalgOp>(view)) {
    AffineMap input = copy.getMatchingIndexingMap(getViewedOperand(view));
    if (!input.isPermutation())
      return std::nullopt;
    for (int64_t axis : axes)
      followed.push_back(*copy.getIndexingMapsArray().back().getResultPosition(
          input.getResult(axis)));
  } else {
    return std::nullopt;
  }
  return followed;
}

} // namespace mlir::qgraph

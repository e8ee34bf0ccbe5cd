//===- Views.h - Chains of ops that only move indices -----------*- C++ -*-===//
//
// A weight reaches its layer through transposes, broadcasts, slices and
// reshapes. Such a chain is a strided view of its root, read without copying.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_ANALYSIS_VIEWS_H
#define QGRAPH_LIB_ANALYSIS_VIEWS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qgraph {

/// Calls `visit(offset)` for each index of `shape`, in row-major order.
template <typename Visit>
void forEachOffset(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides,
                   int64_t offset, Visit &&visit) {
  if (shape.empty())
    return visit(offset);
  for (int64_t i = 0; i < shape[0]; ++i, offset += strides[0]) {
    if (shape.size() == 1)
      visit(offset);
    else
      forEachOffset(shape.drop_front(), strides.drop_front(), offset, visit);
  }
}

SmallVector<int64_t> pick(ArrayRef<int64_t> values, ArrayRef<int64_t> indices);

/// Where each element of a tensor lies in the flat data of another.
struct StridedView {
  SmallVector<int64_t> shape;
  SmallVector<int64_t> strides;
  int64_t offset = 0;

  bool variesAlong(int64_t axis) const {
    return strides[axis] != 0 && shape[axis] != 1;
  }
  bool variesOnlyAlong(ArrayRef<int64_t> axes) const;

  /// The same view without unit axes, and with contiguous axes merged. Views
  /// that list the same elements in the same order are equal in this form.
  StridedView coalesce() const;
  bool operator==(const StridedView &other) const {
    return shape == other.shape && strides == other.strides &&
           offset == other.offset;
  }

  /// Covers the view with runs, in an order that suits the cache. The elements
  /// from row-major index `to` on lie `stride` apart from offset `from` on.
  void forEachRun(function_ref<void(int64_t from, int64_t stride, int64_t count,
                                    int64_t to)>
                      visit) const;
};

/// The view of `shape` in which only `axes` vary, row-major in their order.
StridedView getViewAlong(ArrayRef<int64_t> shape, ArrayRef<int64_t> axes);
/// The view of a tensor, or of a scalar, into its own elements.
StridedView getRowMajorView(Value value);

/// Whether each result element is computed once, from elements of the inputs.
bool isSimpleMap(linalg::LinalgOp op);
/// Whether `op` reduces one tensor of static shape along some axes.
bool isSimpleReduction(linalg::LinalgOp op);

bool isReshape(Operation *op);
/// The operand of which `op` is a view, or null.
OpOperand *getViewedOperand(Operation *op);
/// The operand of a reshape, transpose or broadcast, or null.
OpOperand *getRearranged(Operation *op);

/// Whether the slice takes the first rows of each matrix of its source.
bool takesFirstRows(tensor::ExtractSliceOp slice);

/// Goes back from `value` through the views that have no other reader.
Value skipPrivateViews(Value value);

/// The value at the start of the chain of views that ends in `value`.
Value getViewRoot(Value value);

/// The view of `operand`, re-indexed by the result of the elementwise `op`.
StridedView viewOverResult(linalg::LinalgOp op, OpOperand *operand,
                           const StridedView &source);
/// Fails where a reshape merges axes that are not contiguous.
std::optional<StridedView> applyView(Operation *op, const StridedView &source);

struct ViewChain {
  Value root;
  /// From the root onwards.
  SmallVector<Operation *> ops;
  StridedView view;
};

/// With `throughAnnotations`, the root is not a value to read from.
ViewChain traceViews(Value value, bool throughAnnotations = false);

/// Where `axes` lie once each of `runs` is merged into one axis. Fails unless
/// they hold, in order, every axis that `counts` in the runs that they touch.
std::optional<SmallVector<int64_t>>
collapseAxes(ArrayRef<int64_t> axes, ArrayRef<ReassociationIndices> runs,
             function_ref<bool(int64_t)> counts);

/// Where `axes` of the operand of `view` lie in its result, if `view` is a
/// transpose or reshape that keeps channels apart from other axes.
std::optional<SmallVector<int64_t>> followChannels(Operation *view,
                                                   ArrayRef<int64_t> axes);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_VIEWS_H

//===- Layout.h - Moving tensors to and from canonical form -----*- C++ -*-===//

#ifndef QGRAPH_LIB_ANALYSIS_LAYOUT_H
#define QGRAPH_LIB_ANALYSIS_LAYOUT_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// The axes of all groups, in order.
SmallVector<int64_t> flatten(const Layout &layout);
SmallVector<int64_t> getCanonicalShape(ArrayRef<int64_t> shape,
                                       const Layout &layout);
SmallVector<int64_t> getCanonicalShape(const LayerOperand &operand);
SmallVector<int64_t> getCanonicalResultShape(const Layer &layer);

Value createEmptyLike(OpBuilder &builder, Value tensor, Type elementType);
/// result.shape[i] = value.shape[permutation[i]]. The identity emits nothing.
Value createTranspose(OpBuilder &builder, Value value,
                      ArrayRef<int64_t> permutation);
/// Gives a linalg op that overwrites its one init another element type.
void setResultElementType(OpBuilder &builder, Operation *op, Type type);

/// Applies a reshape, slice, transpose or broadcast to `source`, whose element
/// type may be another.
Value cloneView(OpBuilder &builder, Operation *view, Value source);

/// Copies an op whose result has the shape of its first operand onto `input`.
Value cloneOnto(OpBuilder &builder, Operation *op, Value input);

/// Spreads `value`, whose dimensions are the `axes` of `like`, over its shape.
Value createBroadcastLike(OpBuilder &builder, Value value,
                          ArrayRef<int64_t> axes, Value like);

Value toCanonical(OpBuilder &builder, Value value, const Layout &layout);
/// As [matrices, rows, columns], of the last two axes.
Value mergeLeadingAxes(OpBuilder &builder, Value value);
/// The inverse of toCanonical. A group may hold at most one dynamic axis.
Value fromCanonical(OpBuilder &builder, Value canonical, const Layout &layout,
                    ArrayRef<int64_t> shape);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_LAYOUT_H

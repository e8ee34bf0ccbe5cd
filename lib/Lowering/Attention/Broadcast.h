//===- Broadcast.h - A tensor that is spread over a larger one --*- C++ -*-===//
//
// A mask or a set of keys is often a small tensor that views have spread over
// heads or rows. The kernel takes the small one. The large one is the frame:
// its last two axes are those of a matrix, and the others count matrices.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_LOWERING_ATTENTION_BROADCAST_H
#define QGRAPH_LIB_LOWERING_ATTENTION_BROADCAST_H

#include "Analysis/Builders.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

struct Broadcast {
  /// A frame as its own broadcast.
  static Broadcast whole(Value frame);

  int64_t rowAxis() const { return int64_t(frame.size()) - 2; }
  int64_t columnAxis() const { return int64_t(frame.size()) - 1; }
  bool variesAlong(int64_t axis) const {
    return llvm::is_contained(axes, axis);
  }

  /// Goes back through transposes, broadcasts and reshapes of unit axes.
  Broadcast skipViews() const;
  /// For a `scalar` in the body of the elementwise op that gives `tensor`: the
  /// input that it is an element of, without its views; or its constant value.
  std::optional<Broadcast> findInput(Value scalar) const;
  std::optional<double> findConstant(Value scalar) const;

  /// How many successive matrices of the frame share each matrix of `tensor`.
  /// Fails if that is not one static number.
  std::optional<int64_t> countRepeats() const;
  /// Arranges `tensor` as [matrices, rows, columns].
  Layout getLayout() const;

  Value tensor;
  /// For each axis of `tensor` that of the frame, or -1 if its size is 1.
  SmallVector<int64_t> axes;
  SmallVector<int64_t> frame;
};

/// The axes of their frame along which any of the tensors varies, in order.
SmallVector<int64_t> findVaryingAxes(ArrayRef<Broadcast> tensors);

/// Computes `body` from one element of each input, over the axes along which
/// any of them varies. With `columns`, the result also has that many columns,
/// along which no input may vary.
Broadcast combine(ImplicitLocOpBuilder &b, ArrayRef<Broadcast> inputs,
                  Type element, ElementBody body, int64_t columns = 0);

/// The sizes that `op` gives its result if it is a tensor.reshape, which front
/// ends use where two are dynamic. Else there are none.
ValueRange getGivenSizes(Operation *op);
/// Whether `size` is provably that of an axis, which counts from the end.
bool isSizeOf(Value size, Value tensor, int64_t fromEnd);

/// Whether `op` only regroups the axes that count matrices.
bool regroupsMatrices(Operation *op);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_ATTENTION_BROADCAST_H

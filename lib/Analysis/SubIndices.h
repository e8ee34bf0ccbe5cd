//===- SubIndices.h - Following an index through views ----------*- C++ -*-===//
//
// A reshape merges and splits axes, so an index of one tensor is only a part of
// an index of the next. If [4, 8] is merged into [32], the old row index is the
// sub-index (i / 8) % 4 of the new index i.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_ANALYSIS_SUBINDICES_H
#define QGRAPH_LIB_ANALYSIS_SUBINDICES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qgraph {

/// (index[axis] / stride) % size. One of dynamic size is the most significant
/// part of its axis.
struct SubIndex {
  /// One that has the same value throughout a tensor.
  static SubIndex getFixed(int64_t value) { return {-1, value, 1}; }
  bool isFixed() const { return axis < 0; }
  int64_t axis = 0, stride = 1, size = ShapedType::kDynamic;

  bool operator==(const SubIndex &other) const {
    return axis == other.axis && stride == other.stride && size == other.size;
  }
  /// Computes its value from `position`, which has an index for each axis.
  Value read(ImplicitLocOpBuilder &b, ValueRange position) const;
};

using SubIndices = SmallVector<SubIndex>;

/// The whole index of each axis of `tensor`, except for axes of size 1.
SubIndices getSubIndices(Value tensor);

// Each of the following gives the same sub-indices in other coordinates. It
// fails if one has no place there, or if `parts` is a failure already.
using MaybeSubIndices = std::optional<SubIndices>;

/// From one operand of a linalg op to another.
MaybeSubIndices moveBetweenOperands(MaybeSubIndices parts, OpOperand &from,
                                    OpOperand &to);
/// From the result of a reshape or linalg op to its operand, or back.
MaybeSubIndices moveToOperand(MaybeSubIndices parts, OpOperand &operand);
MaybeSubIndices moveToResult(MaybeSubIndices parts, OpOperand &operand);
/// From an operand of a linalg op to the op's loops.
MaybeSubIndices moveToLoops(MaybeSubIndices parts, OpOperand &operand);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_SUBINDICES_H

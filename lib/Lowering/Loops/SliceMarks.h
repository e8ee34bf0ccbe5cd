//===- SliceMarks.h - What markSlices leaves for SliceLoop ------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_LOOPS_SLICEMARKS_H
#define QGRAPH_LIB_LOWERING_LOOPS_SLICEMARKS_H

#include "Dialect/Common.h"
#include "Lowering/Calls/Program.h"
#include "Lowering/Loops/Slicing.h"

namespace mlir::qgraph {

/// The markers' descriptor holds the number of parts, and how many of them make
/// a slice for one thread.
constexpr StringLiteral kBeginSlices = "begin_slices",
                        kEndSlices = "end_slices";
constexpr StringLiteral kRowUsesAttr = "row_uses";

/// A sliced call has one for each of its buffers.
enum class Place : int8_t { Whole, Outer, Inner };
constexpr StringLiteral kPlacesAttr = "places";

/// The first axis of the call's input that is longer than 1.
inline size_t findSlicedAxis(qkernel::InvokeOp op) {
  return getShape(op.getBuffers().front())
      .take_while([](int64_t size) { return size == 1; })
      .size();
}

inline int64_t countBytes(Value buffer) {
  return ShapedType::getNumElements(getShape(buffer)) *
         getStorageBytes(cast<MemRefType>(buffer.getType()).getElementType());
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_LOOPS_SLICEMARKS_H

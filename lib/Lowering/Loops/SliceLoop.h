//===- SliceLoop.h - The loop that a qcall.slices becomes -------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_LOOPS_SLICELOOP_H
#define QGRAPH_LIB_LOWERING_LOOPS_SLICELOOP_H

#include "Lowering/Calls/CallSequence.h"
#include "qgraph/Dialect/QCall.h"

namespace mlir::qgraph {

/// The bytes of a buffer for each index of its dynamic size, if it has one.
int64_t countStaticBytes(Type buffer);

/// The axis along which a call is cut: the first of its input that is not 1.
size_t findSlicedAxis(qcall::InvokeOp op);

/// Gives the calls in the loop their part of each buffer.
class SliceLoop {
public:
  /// Moves the body of `op` into a new scf.for.
  SliceLoop(RuntimeBuilder &b, qcall::SlicesOp op, Value context);

  ArrayRef<Operation *> getCalls() const { return calls; }
  /// A qrt_tensor for this slice of a buffer of `op`.
  Value describe(CallSequence &sequence, qcall::InvokeOp op, Value buffer,
                 qcall::BufferAttr use) const;
  /// The address for a generated kernel, which counts rows from the first
  /// slice. An inner buffer is moved back, so that this slice's rows are at its
  /// start.
  Value getData(Value buffer) const;
  /// The first of `total` equal things in this slice, and how many it has.
  /// A dynamic size counts as 1 in `total`.
  Value getFirst(int64_t total) const { return scale(first, total); }
  Value getCount(int64_t total) const { return scale(count, total); }

private:
  Value scale(Value value, int64_t total) const;

  RuntimeBuilder &b;
  SmallVector<Operation *> calls;
  DenseSet<Value> outerRoots;
  int64_t staticParts;
  /// In parts, as i64.
  Value first, count;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_LOOPS_SLICELOOP_H

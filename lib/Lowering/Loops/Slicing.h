//===- Slicing.h - Running several calls on one slice at a time -*- C++ -*-===//
//
// Consecutive calls often work on the same independent parts of their tensors:
// the samples of a batch, the heads of an attention, or rows. Running them all
// on a few parts, and then on the next few, keeps what they pass on in the
// cache. Such an inner buffer keeps its size, but every slice uses only its
// start.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_LOWERING_LOOPS_SLICING_H
#define QGRAPH_LIB_LOWERING_LOOPS_SLICING_H

#include "Lowering/Calls/RuntimeBuilder.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

/// How a kernel uses one of its arguments.
enum class RowUse : int8_t { ReadsAnywhere, ReadsOwnRow, WritesOwnRow };
/// Says that the launch may run on any range of its rows, since each row writes
/// only its own equal part of the buffers.
void setRowUses(qkernel::LaunchOp op, ArrayRef<RowUse> uses);

/// Puts markers around each run of calls that gains from slicing. They keep its
/// outer buffers alive throughout. Only static shapes qualify.
void markSlices(func::FuncOp function);
bool beginsSlices(qkernel::InvokeOp op);
bool endsSlices(qkernel::InvokeOp op);

/// The loop over slices, while its calls are emitted.
class SliceLoop {
public:
  /// Moves the calls between `marker` and its twin into a loop.
  SliceLoop(RuntimeBuilder &b, qkernel::InvokeOp marker, Value context);

  /// Describes this slice of the call's buffer number `index`.
  void storeTensor(Value descriptor, qkernel::InvokeOp op, size_t index,
                   qrt_dtype dtype) const;
  /// Moves an inner buffer's descriptor so that this slice's rows are at its
  /// start.
  Value shiftArgument(qkernel::LaunchOp op, size_t index,
                      Value descriptor) const;
  /// The first of `total` equal things in this slice, and how many it has.
  Value getFirst(int64_t total) const { return scale(first, total); }
  Value getCount(int64_t total) const { return scale(count, total); }

private:
  Value scale(Value value, int64_t total) const;
  Value offset(Value pointer, Value bytes) const;

  RuntimeBuilder &b;

  int64_t parts;
  /// In parts, as i64.
  Value first, count;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_LOOPS_SLICING_H

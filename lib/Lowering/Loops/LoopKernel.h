//===- LoopKernel.h - Fused loops between layers -----------*- C++ -*-===//
//
// A kernel runs several linalg ops under one loop over rows, so that a softmax
// or layer norm reads each row from memory once. Threads share out the rows.
// Each op keeps its own inner loop, in the form that LLVM vectorizes.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_LOWERING_LOOPS_LOOPKERNEL_H
#define QGRAPH_LIB_LOWERING_LOOPS_LOOPKERNEL_H

#include "Lowering/Calls/RuntimeBuilder.h"
#include "Lowering/Memory/Buffers.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qgraph {

/// One linalg op of a kernel.
struct Stage {
  linalg::LinalgOp op;
  /// The loops, outermost first, and their extents in that order.
  SmallVector<unsigned> order;
  SmallVector<OpFoldResult> extents;
  /// How many leading loops write distinct elements.
  unsigned parallelDepth = 0;
  /// Whether the loops after those are reductions, kept in registers.
  bool accumulates = false;
  /// Fills that only give accumulators their first value.
  SmallVector<linalg::FillOp, 1> fills;
  /// How many of the last loops run as one, since they only walk along memory.
  unsigned joinedLoops = 1;
};

struct LoopKernel {
  SmallVector<Stage, 0> stages;
  /// How many leading loops the stages share; together they count the rows.
  unsigned depth = 0;
  /// Buffers that hold one row at a time, on the stack.
  SmallVector<Value> locals;
  /// Whether the offsets of the slices that stages use are arguments. The parts
  /// of a concatenation then share one function.
  bool takesOffsets = false;

  ArrayRef<OpFoldResult> getRowExtents() const {
    return ArrayRef(stages.front().extents).take_front(depth);
  }
};

struct BufferAccess {
  Value buffer;
  bool writes;
  /// Row r of the stage touches only the r-th equal part of the root buffer.
  bool followsRows;
};

SmallVector<BufferAccess> getAccesses(const Stage &stage, unsigned depth);
/// Stages may share their rows if no row reads what another row writes.
bool canShareRows(ArrayRef<Stage> stages, unsigned depth);
/// The index `factor` * extents[0] * extents[1] * ...
Value multiplyExtents(RuntimeBuilder &b, int64_t factor,
                      ArrayRef<OpFoldResult> extents);

/// How a target runs loop kernels.
class LoopBackend {
public:
  struct Outlined {
    /// It lies in no module yet, and its type is still to be set from its body.
    func::FuncOp function;
    /// These are operands of the qcall.launch.
    SmallVector<Value> arguments;
    Value itemCost;
  };

  virtual ~LoopBackend() = default;
  /// Whether the innermost loop should walk along memory, even if accumulators
  /// must then lie there.
  virtual bool vectorizes() const = 0;
  /// Whether one kernel can take all of these.
  virtual bool fits(ArrayRef<Stage> stages) const { return true; }
  /// Settles what a row is, and builds the kernel's function.
  virtual Outlined outline(LoopKernel &kernel, RuntimeBuilder &b) const = 0;
};

/// Replaces the linalg ops of each public function with launches of kernels.
LogicalResult outlineKernels(ModuleOp module, const LoopBackend &backend);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_LOOPS_LOOPKERNEL_H

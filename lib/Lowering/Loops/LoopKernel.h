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
};

struct LoopKernel {
  SmallVector<Stage, 0> stages;
  /// How many leading loops the stages share; together they count the rows.
  unsigned depth = 0;
  /// Buffers that hold one row at a time, on the stack.
  SmallVector<Value> locals;
  /// On a GPU, the threads that share a row: 1 or a warp.
  int64_t lanes = 1;
};

constexpr int64_t kWarpLanes = 32;

/// Builds `(begin, end, arguments...) -> message or null`, outside any module,
/// and appends the values that the caller must pass.
func::FuncOp emitHostLoops(const LoopKernel &kernel, RuntimeBuilder &builder,
                           SmallVectorImpl<Value> &arguments);

/// The same for `(rows, arguments...)` on a GPU. Its assertions remain.
func::FuncOp emitGpuLoops(const LoopKernel &kernel, RuntimeBuilder &builder,
                          SmallVectorImpl<Value> &arguments);
/// Whether a warp does the stage's reduction better than one thread.
bool isWorthAWarp(const Stage &stage);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_LOOPS_LOOPKERNEL_H

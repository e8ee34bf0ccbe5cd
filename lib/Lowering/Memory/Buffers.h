//===- Buffers.h - Questions about memrefs ----------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_MEMORY_BUFFERS_H
#define QGRAPH_LIB_LOWERING_MEMORY_BUFFERS_H

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::qgraph {

/// Whether `op` only gives another shape or window to its first operand.
inline bool isBufferView(Operation *op) {
  return isa_and_nonnull<memref::ExpandShapeOp, memref::CollapseShapeOp,
                         memref::CastOp, memref::SubViewOp, memref::ReshapeOp,
                         memref::ReinterpretCastOp>(op);
}

/// The buffer at the start of a chain of views.
inline Value getRoot(Value buffer) {
  while (isBufferView(buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

/// Allocations, inputs and constants never overlap each other.
inline bool isDistinctRoot(Value root) {
  return isa_and_nonnull<memref::AllocOp, UnrealizedConversionCastOp>(
      root.getDefiningOp());
}

/// Whether `op` may move before the calls or kernels around it.
inline bool isTransparent(Operation *op) {
  return isa<memref::AllocOp, cf::AssertOp>(op) || isMemoryEffectFree(op);
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_MEMORY_BUFFERS_H

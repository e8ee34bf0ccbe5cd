//===- Buffers.h - Questions about memrefs ----------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_MEMORY_BUFFERS_H
#define QGRAPH_LIB_LOWERING_MEMORY_BUFFERS_H

#include "Dialect/Common.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "qgraph/Dialect/QCall.h"

namespace mlir::qgraph {

/// Sizes saturate here, far beyond any memory, so that they never wrap around.
constexpr int64_t kMaxBufferBytes = int64_t{1} << 46;

/// The dense buffer type with the shape and elements of `value`.
inline MemRefType getBufferType(Value value, bool onDevice = false) {
  return MemRefType::get(
      getShape(value), getElementTypeOrSelf(value), AffineMap(),
      onDevice ? qcall::DeviceAttr::get(value.getContext()) : nullptr);
}

/// The buffer of `tensor`, for reading.
inline Value getBuffer(OpBuilder &builder, Value tensor) {
  return bufferization::ToBufferOp::create(builder, tensor.getLoc(),
                                           getBufferType(tensor), tensor,
                                           /*read_only=*/true);
}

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

/// Looks through reshapes, so that equal sizes are mostly one value.
Value getBufferSize(ImplicitLocOpBuilder &b, Value buffer, int64_t axis);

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

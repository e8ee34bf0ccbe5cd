//===- Offload.cpp - Buffers on an accelerator, and the copies of them ----===//

#include "Targets/Offload/Offload.h"
#include "Lowering/Lowering.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::qgraph {

using qkernel::InvokeOp;

/// Copies `source` into a new buffer on the other side.
static Value createCopy(OpBuilder &builder, StringRef callee, Value source,
                        int32_t dtype) {
  Location loc = source.getLoc();
  Value target = memref::AllocOp::create(
      builder, loc, cast<MemRefType>(source.getType()),
      decomposeMixedValues(memref::getMixedSizes(builder, loc, source)).second);
  InvokeOp::create(builder, loc, callee, {source, target}, {dtype, dtype},
                   ArrayRef<int32_t>(), nullptr, /*on_device=*/true,
                   /*resident_bias=*/nullptr);
  return target;
}

Value DeviceCopies::get(OpBuilder &builder, Value tensor, int32_t dtype) {
  if (Value known = buffers.lookup(tensor))
    return known;
  Location loc = tensor.getLoc();
  Value buffer;
  if (auto expand = tensor.getDefiningOp<tensor::ExpandShapeOp>())
    buffer = memref::ExpandShapeOp::create(builder, loc, getBufferType(tensor),
                                           get(builder, expand.getSrc(), dtype),
                                           expand.getReassociationIndices(),
                                           expand.getMixedOutputShape());
  else if (auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>())
    buffer = memref::CollapseShapeOp::create(
        builder, loc, get(builder, collapse.getSrc(), dtype),
        collapse.getReassociationIndices());
  else
    buffer = createCopy(builder, kUpload, getBuffer(builder, tensor), dtype);
  return buffers[tensor] = buffer;
}

Value DeviceCopies::download(OpBuilder &builder, Value buffer, int32_t dtype) {
  Value tensor = bufferization::ToTensorOp::create(
      builder, buffer.getLoc(),
      memref::getTensorTypeFromMemRefType(buffer.getType()),
      createCopy(builder, kDownload, buffer, dtype), /*restrict=*/true,
      /*writable=*/true);
  buffers[tensor] = buffer;
  return tensor;
}

void eraseUnreadDownloads(func::FuncOp function) {
  BufferViewFlowAnalysis aliases(function);
  for (auto op : llvm::make_early_inc_range(function.getOps<InvokeOp>())) {
    if (op.getCallee() != kDownload)
      continue;
    auto reads = [&](Operation *user) {
      return user != op && (!isMemoryEffectFree(user) ||
                            user->hasTrait<OpTrait::IsTerminator>());
    };
    if (llvm::none_of(aliases.resolve(op.getBuffers()[1]), [&](Value alias) {
          return llvm::any_of(alias.getUsers(), reads);
        }))
      op.erase();
  }
}

bool isDeviceBuffer(OpOperand &use) {
  auto op = dyn_cast<InvokeOp>(use.getOwner());
  if (!op || !op.getOnDevice())
    return false;
  return op.getCallee() != (use.getOperandNumber() == 0 ? kUpload : kDownload);
}

} // namespace mlir::qgraph

//===- GuardGpuMemory.cpp - Loads and stores that a GPU can do ------------===//

#include "Lowering/Calls/CallSequence.h"
#include "Lowering/Pass.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_GUARDGPUMEMORY
#include "qgraph/LoweringPasses.h.inc"

/// The host cannot store to the device, so a kernel fills that one element.
static void storeByKernel(memref::StoreOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<OpFoldResult> ones(op.getIndices().size(), b.getIndexAttr(1));
  Value element = b.createOrFold<memref::SubViewOp>(
      op.getMemRef(), getAsOpFoldResult(op.getIndices()), ones, ones);
  linalg::FillOp::create(b, op.getValue(), element);
  op.erase();
}

/// A kernel goes on after a fault, and an index out of range then becomes 0. An
/// empty tensor has no such element.
static void skipReadOfNothing(RuntimeBuilder &b, memref::LoadOp op) {
  MemRefType type = op.getMemRefType();
  if (type.hasStaticShape() && type.getNumElements() != 0)
    return;
  b.setInsertionPoint(op);
  Value exists = arith::ConstantIntOp::create(b, 1, 1);
  for (int64_t axis : llvm::seq(type.getRank()))
    exists = b.createOrFold<arith::AndIOp>(
        exists, b.createOrFold<arith::CmpIOp>(
                    arith::CmpIPredicate::ne,
                    b.createOrFold<memref::DimOp>(op.getMemRef(), axis),
                    arith::ConstantIndexOp::create(b, 0)));
  runOnlyIf(b, exists, op);
}

static void guardGpuMemory(func::FuncOp function) {
  RuntimeBuilder builder(function->getParentOfType<ModuleOp>());
  function.walk([&](Operation *op) {
    bool isInKernel = bool(op->getParentOfType<linalg::LinalgOp>());
    if (auto store = dyn_cast<memref::StoreOp>(op); store && !isInKernel)
      storeByKernel(store);
    else if (auto load = dyn_cast<memref::LoadOp>(op); load && isInKernel)
      skipReadOfNothing(builder, load);
  });
}

template struct PassFromFunction<impl::GuardGpuMemoryBase, guardGpuMemory>;

} // namespace mlir::qgraph

//===- ManageHeap.cpp - Buffers that no arena could hold ------------------===//

#include "Dialect/Common.h"
#include "Lowering/Calls/Program.h"
#include "Lowering/Memory/Buffers.h"
#include "Lowering/Pass.h"
#include "mlir/Dialect/Bufferization/Pipelines/Passes.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_MANAGEHEAP
#include "qgraph/LoweringPasses.h.inc"

/// A size from data may be absurd, and malloc may fail.
static void checkAllocation(memref::AllocOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto constant = [&](int64_t x) {
    return arith::ConstantIndexOp::create(b, x);
  };
  int64_t budget =
      kMaxBufferBytes / getStorageBytes(op.getType().getElementType());
  for (int64_t size : op.getType().getShape())
    budget /= std::max<int64_t>(size, 1);
  Value left = constant(budget);
  for (OpOperand &size : op.getDynamicSizesMutable()) {
    Value fits =
        arith::CmpIOp::create(b, arith::CmpIPredicate::ule, size.get(), left);
    cf::AssertOp::create(b, fits, "a tensor's size is negative or too large");
    size.set(arith::SelectOp::create(b, fits, size.get(), constant(0)));
    left = arith::DivUIOp::create(
        b, left, arith::MaxUIOp::create(b, size.get(), constant(1)));
  }
  // With an alignment, even an empty buffer asks malloc for some bytes.
  op.setAlignment(64);
  b.setInsertionPointAfter(op);
  Value address = memref::ExtractAlignedPointerAsIndexOp::create(b, op);
  cf::AssertOp::create(
      b,
      arith::CmpIOp::create(b, arith::CmpIPredicate::ne, address, constant(0)),
      "out of memory");
}

namespace {
struct ManageHeapPass : impl::ManageHeapBase<ManageHeapPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!containsOp(module, llvm::IsaPred<memref::AllocOp>))
      return markAllAnalysesPreserved();
    OpPassManager passes(ModuleOp::getOperationName());
    bufferization::buildBufferDeallocationPipeline(passes, {});
    if (failed(runPipeline(passes, module)))
      return signalPassFailure();
    for (func::FuncOp function : getEntries(module))
      function.walk(checkAllocation);
  }
};
} // namespace

} // namespace mlir::qgraph

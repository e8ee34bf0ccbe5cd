//===- Bufferize.cpp - From tensors to buffers ----------------------------===//

#include "Targets/Lowering.h"
#include "Transforms/Transforms.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::qgraph {

/// After CSE, unrelated ops share one empty or filled tensor. That would tie
/// them to one long-lived buffer.
template <typename OpT>
static void givePrivateCopies(func::FuncOp function) {
  SmallVector<Operation *> shared;
  function.walk([&](OpT op) {
    if (op->getNumResults() == 1)
      shared.push_back(op);
  });
  for (Operation *op : shared) {
    for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
      if (use.getOwner()->getParentOfType<linalg::LinalgOp>())
        continue;
      use.set(OpBuilder(use.getOwner()).clone(*op)->getResult(0));
    }
    if (op->use_empty())
      op->erase();
  }
}

LogicalResult bufferize(func::FuncOp function) {
  // Nothing may fold before the analysis: each to_buffer stands for a read at
  // its own position.
  givePrivateCopies<linalg::FillOp>(function);
  givePrivateCopies<tensor::EmptyOp>(function);
  IRRewriter rewriter(function.getContext());
  function.walk([&](tensor::EmptyOp op) {
    rewriter.setInsertionPoint(op);
    rewriter.replaceOpWithNewOp<bufferization::AllocTensorOp>(
        op, op.getType(), op.getDynamicSizes());
  });

  bufferization::OneShotBufferizationOptions options;
  options.allowReturnAllocsFromLoops = true;
  bufferization::BufferizationState state;
  if (failed(bufferization::runOneShotBufferize(function, options, state)))
    return failure();
  simplify(function);

  function.walk([&](memref::CopyOp op) {
    if (!isa<MemRefType>(op.getSource().getType()) ||
        !isa<MemRefType>(op.getTarget().getType()))
      return;
    rewriter.setInsertionPoint(op);
    linalg::makeMemRefCopyOp(rewriter, op.getLoc(), op.getSource(),
                             op.getTarget());
    op.erase();
  });
  return success();
}

} // namespace mlir::qgraph

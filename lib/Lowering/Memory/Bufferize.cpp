//===- Bufferize.cpp - From tensors to buffers ----------------------------===//

#include "Lowering/Memory/Buffers.h"
#include "Lowering/Pass.h"
#include "Simplify/Simplify.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_BUFFERIZE
#include "qgraph/LoweringPasses.h.inc"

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

/// Upstream casts a strided view to a dense type if their strides could be
/// equal, as those of a slice of dynamic size always could.
static void copyStridedViews(func::FuncOp function) {
  function.walk([](memref::CastOp op) {
    auto from = dyn_cast<MemRefType>(op.getSource().getType());
    auto to = dyn_cast<MemRefType>(op.getType());
    if (!from || !to || !to.getLayout().isIdentity() ||
        from.areTrailingDimsContiguous(from.getRank()))
      return;
    ImplicitLocOpBuilder b(op.getLoc(), op);
    SmallVector<Value> sizes;
    for (int64_t axis : llvm::seq(to.getRank()))
      if (to.isDynamicDim(axis))
        sizes.push_back(memref::DimOp::create(b, op.getSource(), axis));
    Value dense = memref::AllocOp::create(b, to, sizes);
    memref::CopyOp::create(b, op.getSource(), dense);
    op.replaceAllUsesWith(dense);
    op.erase();
  });
}

/// A buffer can be planned only if its sizes do not come from another buffer.
static LogicalResult resolveReshapedSize(memref::DimOp op,
                                         PatternRewriter &rewriter) {
  std::optional<int64_t> axis = op.getConstantIndex();
  auto type = dyn_cast<MemRefType>(op.getSource().getType());
  if (!axis || !type || *axis < 0 || *axis >= type.getRank() ||
      !isa_and_nonnull<memref::ExpandShapeOp, memref::CollapseShapeOp>(
          op.getSource().getDefiningOp()))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, getBufferSize(b, op.getSource(), *axis));
  return success();
}

namespace {
struct BufferizePass : impl::BufferizeBase<BufferizePass> {
  void runOnEntry(func::FuncOp function) override {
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
      return signalPassFailure();
    copyStridedViews(function);
    RewritePatternSet patterns(function.getContext());
    patterns.add(resolveReshapedSize);
    simplify(function, std::move(patterns));

    function.walk([&](memref::CopyOp op) {
      if (!isa<MemRefType>(op.getSource().getType()) ||
          !isa<MemRefType>(op.getTarget().getType()))
        return;
      rewriter.setInsertionPoint(op);
      linalg::makeMemRefCopyOp(rewriter, op.getLoc(), op.getSource(),
                               op.getTarget());
      op.erase();
    });
  }
};
} // namespace

} // namespace mlir::qgraph

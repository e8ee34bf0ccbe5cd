//===- Simplify.cpp - Simplification between rewrites ---------------------===//

#include "Simplify/Simplify.h"
#include "Analysis/Constants.h"
#include "Analysis/Elementwise.h"
#include "Analysis/Layout.h"
#include "Analysis/Queries.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::qgraph {

/// Older front ends copy tensors through maps like (0, d1, d2).
static LogicalResult eraseCopy(linalg::GenericOp op,
                               PatternRewriter &rewriter) {
  OpOperand *source = getViewedOperand(op);
  if (!source || !asElementwise(op) || !isPointwise(op, source))
    return failure();
  rewriter.replaceOp(op, source->get());
  return success();
}

/// An init that is only overwritten would keep its producer alive.
static LogicalResult detachUnreadInit(linalg::GenericOp op,
                                      PatternRewriter &rewriter) {
  if (!op.hasPureTensorSemantics())
    return failure();
  for (OpOperand &init : op.getDpsInitsMutable()) {
    if (readsElements(init) || init.get().getDefiningOp<tensor::EmptyOp>() ||
        !isa<RankedTensorType>(init.get().getType()))
      continue;
    Value empty =
        createEmptyLike(rewriter, init.get(), getElementTypeOrSelf(init.get()));
    if (empty.getType() != init.get().getType())
      continue;
    rewriter.modifyOpInPlace(op, [&] { init.set(empty); });
    return success();
  }
  return failure();
}

/// Our elementwise ops have the shape of their input.
static LogicalResult forwardDim(tensor::DimOp op, PatternRewriter &rewriter) {
  Operation *source = op.getSource().getDefiningOp();
  if (!isa_and_nonnull<AnnotateOp, QuantizeOp, DequantizeOp>(source))
    return failure();
  rewriter.modifyOpInPlace(
      op, [&] { op.getSourceMutable().set(source->getOperand(0)); });
  return success();
}

bool mergeDuplicates(Operation *root) {
  IRRewriter rewriter(root->getContext());
  DominanceInfo dominance;
  bool merged = false;
  eliminateCommonSubExpressions(rewriter, dominance, root, &merged);
  return merged;
}

void simplify(Operation *root, RewritePatternSet patterns) {
  MLIRContext *context = root->getContext();
  for (Dialect *dialect : context->getLoadedDialects())
    dialect->getCanonicalizationPatterns(patterns);
  for (RegisteredOperationName name : context->getRegisteredOperations())
    name.getCanonicalizationPatterns(patterns, context);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  patterns.add(eraseCopy);
  patterns.add(detachUnreadInit);
  patterns.add(forwardDim);
  FrozenRewritePatternSet frozen(std::move(patterns));

  // Merging duplicates leaves single uses, which many patterns wait for.
  constexpr int kMaxRounds = 8;
  bool merged = true;
  for (int round = 0; merged && round < kMaxRounds; ++round) {
    (void)applyPatternsGreedily(root, frozen,
                                GreedyRewriteConfig().setUseTopDownTraversal());
    merged = mergeDuplicates(root);
  }
}

void simplify(Operation *root) {
  simplify(root, RewritePatternSet(root->getContext()));
}

void dropAnnotations(Operation *root) {
  root->walk([](AnnotateOp op) {
    op.replaceAllUsesWith(op.getInput());
    op.erase();
  });
}

} // namespace mlir::qgraph

//===- Simplify.cpp - Simplification between rewrites ---------------------===//

#include "Simplify/Simplify.h"
#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"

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

void eraseDeadOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() != 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

void dropAnnotations(Operation *root) {
  root->walk([](AnnotateOp op) {
    op.replaceAllUsesWith(op.getInput());
    op.erase();
  });
}

SetVector<Value> getInputsAndCaptures(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

static void moveConstantsWithin(Block *block) {
  if (!block->mightHaveTerminator())
    return;
  DenseSet<Operation *> waiting;
  SmallVector<Operation *> constants;
  for (Operation &op : *block) {
    if (op.hasTrait<OpTrait::ConstantLike>() ||
        (isa<AnnotateOp>(op) &&
         waiting.contains(op.getOperand(0).getDefiningOp()))) {
      waiting.insert(&op);
      constants.push_back(&op);
      continue;
    }
    for (Value input : getInputsAndCaptures(&op)) {
      // An annotation takes its own input along.
      Operation *reader = &op;
      for (Operation *source = input.getDefiningOp(); waiting.erase(source);) {
        source->moveBefore(std::exchange(reader, source));
        if (source->getNumOperands() != 0)
          source = source->getOperand(0).getDefiningOp();
      }
    }
  }
  // What this block does not read may annotate a constant that has moved.
  for (Operation *op : constants)
    if (waiting.contains(op))
      op->moveBefore(&block->back());
}

void moveConstantsToReaders(Operation *root) {
  root->walk(moveConstantsWithin);
}

} // namespace mlir::qgraph

//===- FuseElementwise.cpp - Fusing the ops between layers ----------------===//

#include "Analysis/Constants.h"
#include "Analysis/Elementwise.h"
#include "Lowering/Pass.h"
#include "Lowering/Reference/ElementMap.h"
#include "Simplify/Simplify.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_FUSEELEMENTWISE
#include "qgraph/LoweringPasses.h.inc"

/// Fuse where nothing is computed twice.
static bool shouldFuse(OpOperand *operand) {
  auto producer = operand->get().getDefiningOp<linalg::LinalgOp>();
  auto consumer = dyn_cast<linalg::LinalgOp>(operand->getOwner());
  if (!producer || !consumer)
    return true;
  // Each fusion copies the body, so unbounded chains would take quadratic time.
  constexpr unsigned kMaxBodyOps = 256;
  if (llvm::hasNItemsOrMore(*consumer.getBlock(), kMaxBodyOps) ||
      llvm::hasNItemsOrMore(*producer.getBlock(), kMaxBodyOps) ||
      producer->getBlock() != consumer->getBlock())
    return false;
  return operand->get().hasOneUse() &&
         consumer.getMatchingIndexingMap(operand).isPermutation();
}

/// Makes `input` of `op` read `source` of the op that computes that input.
static LogicalResult readDirectly(linalg::GenericOp op, OpOperand *input,
                                  OpOperand *source,
                                  PatternRewriter &rewriter) {
  auto copy = cast<linalg::GenericOp>(source->getOwner());
  AffineMap toSource = copy.getMatchingIndexingMap(source).compose(
      inversePermutation(copy.getIndexingMapsArray().back()));
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineMap &map = maps[input->getOperandNumber()];
  map = toSource.compose(map);
  if (!inversePermutation(concatAffineMaps(maps, op.getContext())))
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    input->set(source->get());
    op.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
  });
  return success();
}

/// Each reader of a transpose or broadcast indexes its source directly.
static LogicalResult readThroughCopy(linalg::GenericOp op,
                                     PatternRewriter &rewriter) {
  for (OpOperand *input : op.getDpsInputOperands())
    if (OpOperand *source =
            getViewedOperand(input->get().getDefiningOp<linalg::GenericOp>());
        source && succeeded(readDirectly(op, input, source, rewriter)))
      return success();
  return failure();
}

/// Each reader of a wider copy widens the elements itself, as the two passes of
/// a variance in f64 then do.
static LogicalResult readThroughWidening(linalg::GenericOp op,
                                         PatternRewriter &rewriter) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    auto copy = input->get().getDefiningOp<linalg::GenericOp>();
    if (!copy || !copy.isSingleInputOutput() || !isSimpleMap(copy) ||
        !llvm::hasNItems(*copy.getBlock(), 2) || input->get().hasOneUse())
      continue;
    auto widening = getYielded(copy).getDefiningOp<arith::ExtFOp>();
    OpOperand *source =
        widening ? getOperandOf(copy, widening.getIn()) : nullptr;
    if (!source || failed(readDirectly(op, input, source, rewriter)))
      continue;
    BlockArgument element = op.getMatchingBlockArgument(input);
    element.setType(widening.getIn().getType());
    rewriter.setInsertionPointToStart(op.getBlock());
    Operation *own = rewriter.clone(*widening);
    rewriter.replaceAllUsesWith(element, own->getResult(0));
    own->setOperand(0, element);
    return success();
  }
  return failure();
}

/// Whether a reshape is all that parts two maps, which then become one.
static bool joinsMaps(OpOperand *operand) {
  auto isMap = [](Operation *op) {
    auto map = dyn_cast_or_null<linalg::GenericOp>(op);
    return map && map.isAllParallelLoops() && !map.hasDynamicShape() &&
           !map.hasIndexSemantics() && !getViewedOperand(map);
  };
  Operation *reshape = isa<tensor::ExpandShapeOp>(operand->getOwner())
                           ? operand->getOwner()
                           : operand->get().getDefiningOp();
  if (!isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(
          reshape) ||
      !reshape->hasOneUse() || !reshape->getOperand(0).hasOneUse())
    return false;
  OpOperand &use = *reshape->use_begin();
  auto reader = dyn_cast<linalg::GenericOp>(use.getOwner());
  return isMap(reshape->getOperand(0).getDefiningOp()) && isMap(reader) &&
         reader.isDpsInput(&use) &&
         reader.getMatchingIndexingMap(&use).isIdentity();
}

/// A gather widens the elements that it reads, and not its whole table.
static LogicalResult widenAfterReading(tensor::ExtractOp op,
                                       PatternRewriter &rewriter) {
  Value narrow = getWidened(op.getTensor().getDefiningOp());
  if (!narrow)
    return failure();
  rewriter.replaceOpWithNewOp<arith::ExtFOp>(
      op, op.getType(),
      ValueRange{tensor::ExtractOp::create(rewriter, op.getLoc(), narrow,
                                           op.getIndices())});
  return success();
}

/// Takes the sizes out of the shape tensor, so that buffers can be planned.
static LogicalResult decomposeReshape(tensor::ReshapeOp op,
                                      PatternRewriter &rewriter) {
  auto source = dyn_cast<RankedTensorType>(op.getSource().getType());
  auto result = dyn_cast<RankedTensorType>(op.getType());
  if (!source || !result || source.getRank() == 0 || result.getRank() == 0)
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  SmallVector<OpFoldResult> sizes;
  for (auto [axis, size] : llvm::enumerate(result.getShape())) {
    if (ShapedType::isStatic(size)) {
      sizes.push_back(b.getIndexAttr(size));
      continue;
    }
    Value index = arith::ConstantIndexOp::create(b, int64_t(axis));
    sizes.push_back(getValueOrCreateCastToIndexLike(
        b, op.getLoc(), b.getIndexType(),
        tensor::ExtractOp::create(b, op.getShape(), index)));
  }
  auto allAxes = [](RankedTensorType type) {
    return SmallVector<ReassociationIndices>(
        1, llvm::to_vector<2>(llvm::seq(type.getRank())));
  };
  Value flat = op.getSource();
  if (source.getRank() > 1)
    flat = tensor::CollapseShapeOp::create(b, flat, allAxes(source));
  flat = b.createOrFold<tensor::CastOp>(
      source.clone(ArrayRef(result.hasStaticShape() ? result.getNumElements()
                                                    : ShapedType::kDynamic)),
      flat);
  if (result.getRank() > 1)
    flat =
        tensor::ExpandShapeOp::create(b, result, flat, allAxes(result), sizes);
  rewriter.replaceOp(op, flat);
  return success();
}

/// Signedness changes by casts that bufferization does not know.
template <typename CastOp>
static LogicalResult decomposeSignCast(CastOp op, PatternRewriter &rewriter) {
  if (op->getNumOperands() != 1 || op->getNumResults() != 1)
    return failure();
  Value input = op->getOperand(0);
  auto from = dyn_cast<RankedTensorType>(input.getType());
  auto to = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  if (!from || !to || from.getShape() != to.getShape() ||
      !to.getElementType().isInteger() ||
      !from.getElementType().isInteger(to.getElementTypeBitWidth()))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Type element = to.getElementType();
  auto cast = [&](ImplicitLocOpBuilder &b, ValueRange x) {
    return UnrealizedConversionCastOp::create(b, element, x[0]).getResult(0);
  };
  rewriter.replaceOp(op, ElementMap(b, input).build(element, cast));
  return success();
}

static void decompose(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  function.walk([&](linalg::SoftmaxOp op) {
    rewriter.setInsertionPoint(op);
    if (auto results = op.decomposeOperation(rewriter); succeeded(results))
      rewriter.replaceOp(op, *results);
  });
  function.walk(
      [&](linalg::PackOp op) { (void)linalg::lowerPack(rewriter, op); });
  function.walk(
      [&](linalg::UnPackOp op) { (void)linalg::lowerUnPack(rewriter, op); });
  RewritePatternSet patterns(function.getContext());
  patterns.add(decomposeReshape);
  patterns.add(decomposeSignCast<tensor::BitcastOp>);
  patterns.add(decomposeSignCast<UnrealizedConversionCastOp>);
  patterns.add(widenAfterReading);
  linalg::populateDecomposePadPatterns(patterns);
  tensor::populateDecomposeTensorConcatPatterns(patterns);
  populateMathAlgebraicSimplificationPatterns(patterns);
  (void)applyPatternsGreedily(function, std::move(patterns));
  function.walk([&](linalg::LinalgOp op) {
    rewriter.setInsertionPoint(op);
    if (!isa<linalg::FillOp>(op))
      (void)linalg::generalizeNamedOp(rewriter, op);
  });
}

static void fuseElementwise(func::FuncOp function) {
  MLIRContext *context = function.getContext();
  decompose(function);

  RewritePatternSet unitDims(context);
  linalg::ControlDropUnitDims options;
  linalg::populateFoldUnitExtentDimsPatterns(unitDims, options);
  (void)applyPatternsGreedily(function, std::move(unitDims));

  RewritePatternSet fusion(context);
  fusion.add(readThroughCopy, /*benefit=*/2);
  fusion.add(readThroughWidening, /*benefit=*/2);
  linalg::populateFoldReshapeOpsByExpansionPatterns(fusion, joinsMaps);
  linalg::populateElementwiseOpsFusionPatterns(fusion, shouldFuse);
  linalg::populateEraseUnusedOperandsAndResultsPatterns(fusion);
  linalg::populateInlineConstantOperandsPatterns(fusion);
  tensor::populateFoldTensorEmptyPatterns(fusion);
  simplify(function, std::move(fusion));
}

template struct PassFromFunction<impl::FuseElementwiseBase, fuseElementwise>;

} // namespace mlir::qgraph

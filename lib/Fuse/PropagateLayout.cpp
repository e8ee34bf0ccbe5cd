//===- PropagateLayout.cpp - Staying int8 and channels-last ---------------===//
//
// Each kernel is built between a pair of transposes. The one after a kernel
// sinks through the ops that follow, until the one before the next cancels it.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Constants.h"
#include "Analysis/Gathers.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Fuse/Fuse.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

/// [0, rank - 1, 1, ...], for images and sequences.
static SmallVector<int64_t> getChannelsFirst(Value value) {
  if (getShape(value).size() == 3)
    return {0, 2, 1};
  return {0, 3, 1, 2};
}

static SmallVector<int64_t> getChannelsLast(Value value) {
  return invertPermutationVector(getChannelsFirst(value));
}

static bool comesFromChannelsLast(Value value) {
  auto transpose = value.getDefiningOp<linalg::TransposeOp>();
  return transpose &&
         transpose.getPermutation() == ArrayRef(getChannelsFirst(value));
}

/// A tensor like the result of `op`, whose sizes come from the transposes
/// before it. Those of a channels-last tensor would be traced through every
/// kernel.
static Value createEmptyResult(OpBuilder &builder, Operation *op) {
  Location loc = op->getLoc();
  RankedTensorType type = getTensorType(op->getResult(0));
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  ReifiedRankedShapedTypeDims shapes;
  if (structured || failed(reifyResultShapes(builder, op, shapes)))
    shapes = {tensor::getMixedSizes(
        builder, loc,
        structured ? structured.getDpsInits().front() : op->getOperand(0))};
  SmallVector<Value> sizes;
  for (auto [axis, size] : llvm::enumerate(shapes.front()))
    if (type.isDynamicDim(axis))
      sizes.push_back(getValueOrCreateConstantIndexOp(builder, loc, size));
  return tensor::EmptyOp::create(builder, loc, type, sizes);
}

static void replaceWithChannelsLast(PatternRewriter &rewriter, Operation *op,
                                    Value value) {
  if (Attribute name = op->getDiscardableAttr(kLayerAttr))
    value.getDefiningOp()->setDiscardableAttr(kLayerAttr, name);
  rewriter.replaceOp(
      op, linalg::TransposeOp::create(rewriter, value.getLoc(), value,
                                      createEmptyResult(rewriter, op),
                                      getChannelsFirst(value)));
}

/// The old loops of `op`, in terms of the channels-last ones.
static AffineMap getOldLoops(Operation *op) {
  return AffineMap::getPermutationMap(getChannelsFirst(op->getResult(0)),
                                      op->getContext());
}

static Value toChannelsLast(OpBuilder &builder, Value value) {
  if (comesFromChannelsLast(value))
    return value.getDefiningOp()->getOperand(0);
  // The integers are smaller, and a kernel may have transposed them already.
  if (auto dequantize = value.getDefiningOp<DequantizeOp>())
    if (dequantize.getAxes().empty())
      return cloneOnto(builder, dequantize,
                       toChannelsLast(builder, dequantize.getInput()));
  return createTranspose(builder, value, getChannelsLast(value));
}

namespace {
struct SinkThroughElementwise : OpInterfaceRewritePattern<linalg::LinalgOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(linalg::LinalgOp op,
                                PatternRewriter &rewriter) const override {
    if (!asElementwise(op) || getViewedOperand(op))
      return failure();
    bool any = false, all = true;
    for (OpOperand *input : op.getDpsInputOperands()) {
      if (isPointwise(op, input)) {
        any |= comesFromChannelsLast(input->get());
        all &= comesFromChannelsLast(input->get());
      }
    }
    // At rank 3 the transpose is its own inverse, so a new one would sink too.
    if (!any || (!all && op.getNumLoops() == 3))
      return rewriter.notifyMatchFailure(op, "reads no channels-last tensor");

    AffineMap oldLoops = getOldLoops(op);
    AffineMap identity = rewriter.getMultiDimIdentityMap(op.getNumLoops());

    SmallVector<Value> inputs;
    SmallVector<AffineMap> maps;
    for (OpOperand *input : op.getDpsInputOperands()) {
      bool pointwise = isPointwise(op, input);
      inputs.push_back(pointwise ? toChannelsLast(rewriter, input->get())
                                 : input->get());
      maps.push_back(pointwise
                         ? identity
                         : op.getMatchingIndexingMap(input).compose(oldLoops));
    }
    maps.push_back(identity);
    Value oldInit = op.getDpsInits().front();
    Value init = createEmptyLike(rewriter, toChannelsLast(rewriter, oldInit),
                                 getElementTypeOrSelf(oldInit));
    auto generic =
        linalg::GenericOp::create(rewriter, op.getLoc(), init.getType(), inputs,
                                  init, maps, op.getIteratorTypesArray());
    rewriter.cloneRegionBefore(op->getRegion(0), generic.getRegion(),
                               generic.getRegion().end());

    replaceWithChannelsLast(rewriter, op, generic.getResult(0));
    return success();
  }
};
} // namespace

/// For an op that treats each element of its input alike.
template <typename OpT>
static LogicalResult sinkThroughUnary(OpT op, PatternRewriter &rewriter) {
  if (!comesFromChannelsLast(op.getInput()))
    return rewriter.notifyMatchFailure(op, "reads no channels-last tensor");
  replaceWithChannelsLast(
      rewriter, op,
      cloneOnto(rewriter, op, toChannelsLast(rewriter, op.getInput())));
  return success();
}

template <typename OpT>
static LogicalResult sinkThroughConversion(OpT op, PatternRewriter &rewriter) {
  return op.getAxes().empty() ? sinkThroughUnary(op, rewriter) : failure();
}

static LogicalResult sinkThroughConcat(tensor::ConcatOp op,
                                       PatternRewriter &rewriter) {
  if (!llvm::all_of(op.getInputs(), comesFromChannelsLast) ||
      op.getType() != tensor::ConcatOp::inferResultType(
                          int64_t(op.getDim()), op.getInputs().getTypes()))
    return rewriter.notifyMatchFailure(op, "an input is not channels-last");
  auto inputs = llvm::map_to_vector(op.getInputs(), [&](Value input) {
    return toChannelsLast(rewriter, input);
  });
  replaceWithChannelsLast(
      rewriter, op,
      tensor::ConcatOp::create(rewriter, op.getLoc(),
                               getChannelsFirst(op)[op.getDim()], inputs));
  return success();
}

static LogicalResult sinkThroughSlice(tensor::ExtractSliceOp op,
                                      PatternRewriter &rewriter) {
  if (!comesFromChannelsLast(op.getSource()) ||
      op.getType().getRank() != op.getSourceType().getRank())
    return failure();
  SmallVector<int64_t> order = getChannelsLast(op);
  replaceWithChannelsLast(rewriter, op,
                          tensor::ExtractSliceOp::create(
                              rewriter, op.getLoc(),
                              op.getType().clone(pick(getShape(op), order)),
                              toChannelsLast(rewriter, op.getSource()),
                              applyPermutation(op.getMixedOffsets(), order),
                              applyPermutation(op.getMixedSizes(), order),
                              applyPermutation(op.getMixedStrides(), order)));
  return success();
}

static LogicalResult sinkThroughPad(tensor::PadOp op,
                                    PatternRewriter &rewriter) {
  Value filler = op.getConstantPaddingValue();
  if (!comesFromChannelsLast(op.getSource()) || !filler ||
      filler.getParentBlock() == op.getBody())
    return failure();
  SmallVector<int64_t> order = getChannelsLast(op);
  replaceWithChannelsLast(
      rewriter, op,
      tensor::PadOp::create(
          rewriter, op.getLoc(), op.getType().clone(pick(getShape(op), order)),
          toChannelsLast(rewriter, op.getSource()),
          applyPermutation(op.getMixedLowPad(), order),
          applyPermutation(op.getMixedHighPad(), order), filler));
  return success();
}

/// An upsample then copies whole pixels.
static LogicalResult sinkThroughGather(linalg::GenericOp op,
                                       PatternRewriter &rewriter) {
  auto isMovable = [&](tensor::ExtractOp element) {
    return comesFromChannelsLast(element.getTensor()) &&
           element.getIndices().size() == op.getNumLoops();
  };
  if (llvm::none_of(getExtracts(op), isMovable))
    return rewriter.notifyMatchFailure(op,
                                       "gathers from no channels-last tensor");
  Value oldInit = op.getOutputs().front();
  Value init = createEmptyLike(rewriter, toChannelsLast(rewriter, oldInit),
                               getElementTypeOrSelf(oldInit));
  auto moved = cast<linalg::GenericOp>(rewriter.clone(*op));
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (AffineMap &map : MutableArrayRef(maps).drop_back())
    map = map.compose(getOldLoops(op));
  rewriter.modifyOpInPlace(moved, [&] {
    for (tensor::ExtractOp element : getExtracts(moved)) {
      if (!isMovable(element))
        continue;
      element.getTensorMutable().set(
          toChannelsLast(rewriter, element.getTensor()));
      element.getIndicesMutable().assign(applyPermutation(
          SmallVector<Value>(element.getIndices()), getChannelsLast(init)));
    }
    moved.walk([&](linalg::IndexOp index) {
      index.setDim(getChannelsFirst(init)[index.getDim()]);
    });
    moved.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
    moved.getDpsInitOperand(0)->set(init);
    moved.getResult(0).setType(init.getType());
  });
  replaceWithChannelsLast(rewriter, op, moved.getResult(0));
  return success();
}

/// The range of values does not depend on their order.
static LogicalResult observeSource(qkernel::ObserveOp op,
                                   PatternRewriter &rewriter) {
  if (op.getOrdered())
    return failure();
  Operation *view = op.getInput().getDefiningOp();
  if (!isReshape(view) && !isa_and_nonnull<linalg::TransposeOp>(view))
    return failure();
  rewriter.modifyOpInPlace(
      op, [&] { op.getInputMutable().set(view->getOperand(0)); });
  return success();
}

void populateLayoutPatterns(RewritePatternSet &patterns) {
  patterns.add<SinkThroughElementwise>(patterns.getContext());
  patterns.add(sinkThroughConversion<QuantizeOp>);
  patterns.add(sinkThroughConversion<DequantizeOp>);
  patterns.add(sinkThroughConcat);
  patterns.add(sinkThroughGather);
  patterns.add(sinkThroughUnary<qkernel::LookupOp>);
  patterns.add(sinkThroughPad);
  patterns.add(sinkThroughSlice);
  patterns.add(observeSource);
}

} // namespace mlir::qgraph

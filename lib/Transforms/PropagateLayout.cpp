//===- PropagateLayout.cpp - Staying int8 and channels-last ---------------===//
//
// Each kernel is built between a pair of transposes. The one after a kernel
// sinks through the ops that follow, until the one before the next cancels it.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Layers/Elementwise.h"
#include "Layers/Layout.h"
#include "Layers/Matching.h"
#include "Schemes/KernelBuilder.h"
#include "Transforms/Transforms.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::qgraph {

static constexpr int64_t kToChannelsFirst[] = {0, 3, 1, 2};
static constexpr int64_t kToChannelsLast[] = {0, 2, 3, 1};

static bool comesFromChannelsLast(Value value) {
  auto transpose = value.getDefiningOp<linalg::TransposeOp>();
  return transpose && transpose.getPermutation() == ArrayRef(kToChannelsFirst);
}

static void replaceWithChannelsLast(PatternRewriter &rewriter, Operation *op,
                                    Value value) {
  rewriter.replaceOp(op, createTranspose(rewriter, value, kToChannelsFirst));
}

/// Copies a per-tensor quantize or dequantize op onto another input.
static Value cloneOnto(OpBuilder &builder, Operation *op, Value input) {
  Operation *copy = builder.clone(*op);
  copy->setOperand(0, input);
  Value result = copy->getResult(0);
  result.setType(getTensorType(result).clone(getShape(input)));
  return result;
}

static Value toChannelsLast(OpBuilder &builder, Value value) {
  if (comesFromChannelsLast(value))
    return value.getDefiningOp()->getOperand(0);
  // The integers are smaller, and a kernel may have transposed them already.
  if (auto dequantize = value.getDefiningOp<DequantizeOp>())
    if (dequantize.getAxes().empty())
      return cloneOnto(builder, dequantize,
                       toChannelsLast(builder, dequantize.getInput()));
  return createTranspose(builder, value, kToChannelsLast);
}

namespace {
struct SinkThroughElementwise : OpInterfaceRewritePattern<linalg::LinalgOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(linalg::LinalgOp op,
                                PatternRewriter &rewriter) const override {
    if (!asElementwise(op) || getViewedOperand(op) ||
        llvm::none_of(op.getDpsInputOperands(), [&](OpOperand *input) {
          return isPointwise(op, input) && comesFromChannelsLast(input->get());
        }))
      return rewriter.notifyMatchFailure(op, "reads no channels-last tensor");

    AffineMap oldLoops =
        AffineMap::getPermutationMap(kToChannelsFirst, op.getContext());
    AffineMap identity = rewriter.getMultiDimIdentityMap(4);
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
    if (Attribute name = op->getAttr(kLayerAttr))
      generic->setAttr(kLayerAttr, name);
    replaceWithChannelsLast(rewriter, op, generic.getResult(0));
    return success();
  }
};
} // namespace

template <typename OpT>
static LogicalResult sinkThroughConversion(OpT op, PatternRewriter &rewriter) {
  if (!op.getAxes().empty() || !comesFromChannelsLast(op.getInput()))
    return rewriter.notifyMatchFailure(op, "not per-tensor on channels-last");
  replaceWithChannelsLast(
      rewriter, op,
      cloneOnto(rewriter, op, toChannelsLast(rewriter, op.getInput())));
  return success();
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
                               kToChannelsFirst[op.getDim()], inputs));
  return success();
}

/// An upsample then copies whole pixels.
static LogicalResult sinkThroughGather(linalg::GenericOp op,
                                       PatternRewriter &rewriter) {
  tensor::ExtractOp element = getGatheredElement(op);
  if (!element || op.getNumLoops() != 4 ||
      !comesFromChannelsLast(element.getTensor()))
    return rewriter.notifyMatchFailure(op,
                                       "gathers from no channels-last tensor");
  Value oldInit = op.getOutputs().front();
  Value init = createEmptyLike(rewriter, toChannelsLast(rewriter, oldInit),
                               getElementTypeOrSelf(oldInit));
  auto moved = cast<linalg::GenericOp>(rewriter.clone(*op));
  AffineMap oldLoops =
      AffineMap::getPermutationMap(kToChannelsFirst, op.getContext());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (AffineMap &map : MutableArrayRef(maps).drop_back())
    map = map.compose(oldLoops);
  rewriter.modifyOpInPlace(moved, [&] {
    element = getGatheredElement(moved);
    element.getTensorMutable().set(
        toChannelsLast(rewriter, element.getTensor()));
    element.getIndicesMutable().assign(applyPermutation(
        SmallVector<Value>(element.getIndices()), ArrayRef(kToChannelsLast)));
    moved.walk([](linalg::IndexOp index) {
      index.setDim(kToChannelsFirst[index.getDim()]);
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
  Operation *view = op.getInput().getDefiningOp();
  if (!isReshape(view) && !isa_and_nonnull<linalg::TransposeOp>(view))
    return failure();
  rewriter.modifyOpInPlace(
      op, [&] { op.getInputMutable().set(view->getOperand(0)); });
  return success();
}

/// quantize(view(x)) = view(quantize(x)), which moves a quarter of the bytes
/// and brings the quantize to the kernel that produces x.
static LogicalResult hoistQuantize(QuantizeOp op, PatternRewriter &rewriter) {
  Operation *view = op.getInput().getDefiningOp();
  auto transpose = dyn_cast_or_null<linalg::TransposeOp>(view);
  if (!op.getAxes().empty() || !(transpose || isReshape(view)) ||
      !getOnlyUse(op.getInput()))
    return rewriter.notifyMatchFailure(op, "not per-tensor on a private view");
  Value codes = cloneOnto(rewriter, op, view->getOperand(0));
  if (transpose) {
    rewriter.replaceOp(
        op, createTranspose(rewriter, codes, transpose.getPermutation()));
    return success();
  }
  Operation *reshape = rewriter.clone(*view);
  reshape->setOperand(0, codes);
  reshape->getResult(0).setType(op.getType());
  rewriter.replaceOp(op, reshape);
  return success();
}

/// Whether `codes` are copies of what was saturated to the range of `encoding`.
static bool staysWithin(Value codes, qkernel::EncodingAttr encoding) {
  constexpr unsigned kMaxOps = 256;
  SmallVector<Value> pending = {codes};
  for (unsigned visited = 0; !pending.empty(); ++visited) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (!op || visited == kMaxOps)
      return false;
    if (OpOperand *source = getViewedOperand(op))
      pending.push_back(source->get());
    else if (tensor::ExtractOp element = getGatheredElement(op))
      pending.push_back(element.getTensor());
    else if (isa<tensor::ConcatOp, qkernel::MaxPool2DOp>(op))
      llvm::append_range(pending, op->getOperands());
    else if (getEncoding(dyn_cast<QuantizeOp>(op)) != encoding &&
             op->getAttr("output_encoding") != encoding)
      return false;
  }
  return true;
}

/// quantize(dequantize(q)) = q, if both have one encoding. The opposite order
/// rounds, and is never folded.
static LogicalResult cancelRequantize(QuantizeOp op,
                                      PatternRewriter &rewriter) {
  auto dequantize = op.getInput().getDefiningOp<DequantizeOp>();
  qkernel::EncodingAttr encoding = getEncoding(op);
  qkernel::EncodingAttr source = getEncoding(dequantize);
  if (!encoding || !source || encoding.getScale() != source.getScale() ||
      encoding.getZeroPoint() != source.getZeroPoint() ||
      (encoding != source && !staysWithin(dequantize.getInput(), encoding)))
    return rewriter.notifyMatchFailure(op, "the encoding changes");
  rewriter.replaceOp(op, dequantize.getInput());
  return success();
}

void populateLayoutPatterns(RewritePatternSet &patterns) {
  patterns.add<SinkThroughElementwise>(patterns.getContext());
  patterns.add(sinkThroughConversion<QuantizeOp>);
  patterns.add(sinkThroughConversion<DequantizeOp>);
  patterns.add(sinkThroughConcat);
  patterns.add(sinkThroughGather);
  patterns.add(observeSource);
  patterns.add(hoistQuantize);
  patterns.add(cancelRequantize);
}

} // namespace mlir::qgraph

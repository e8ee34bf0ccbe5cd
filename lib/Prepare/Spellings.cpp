//===- Spellings.cpp - One spelling for each kind of layer ----------------===//

#include "Analysis/Builders.h"
#include "Analysis/Gathers.h"
#include "Analysis/Layout.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"
#include "Layers/Windows.h"
#include "Prepare/Prepare.h"
#include "Simplify/Simplify.h"
#include "mlir/Dialect/Affine/Utils.h"

namespace mlir::qgraph {

/// The axis along which `op` inserts a block that is whole on all other axes.
static std::optional<int64_t> getPartialAxis(tensor::InsertSliceOp op) {
  if (op->getNumOperands() != 2 || !op.hasUnitStride() ||
      op.getSourceType().getRank() != op.getType().getRank() ||
      !op.getType().hasStaticShape())
    return std::nullopt;
  std::optional<int64_t> partial;
  for (auto [axis, size] : llvm::enumerate(op.getStaticSizes()))
    if (size != op.getType().getDimSize(axis) && std::exchange(partial, axis))
      return std::nullopt;
  return partial;
}

/// Older front ends concatenate by inserting each input into one tensor.
static LogicalResult raiseConcat(tensor::InsertSliceOp last,
                                 PatternRewriter &rewriter) {
  std::optional<int64_t> axis = getPartialAxis(last);
  if (!axis)
    return failure();
  SmallVector<Value> inputs;
  int64_t end = last.getType().getDimSize(*axis);
  for (auto op = last; end > 0;
       op = op.getDest().getDefiningOp<tensor::InsertSliceOp>()) {
    if (!op || getPartialAxis(op) != axis ||
        op.getStaticOffset(*axis) + op.getStaticSize(*axis) != end)
      return rewriter.notifyMatchFailure(last, "the blocks leave a gap");
    inputs.push_back(op.getSource());
    end = op.getStaticOffset(*axis);
  }
  std::reverse(inputs.begin(), inputs.end());
  rewriter.replaceOpWithNewOp<tensor::ConcatOp>(last, *axis, inputs);
  return success();
}

/// An index tensor that only counts hides that a gather copies whole rows.
static LogicalResult exposeKeptAxes(linalg::GenericOp op,
                                    PatternRewriter &rewriter) {
  bool changed = false;
  for (tensor::ExtractOp element : getExtracts(op)) {
    for (auto [axis, index] : llvm::enumerate(element.getIndicesMutable())) {
      if (index.get().getDefiningOp<linalg::IndexOp>() ||
          matchPattern(index.get(), m_Constant()) ||
          !keepsAxis(element, int64_t(axis)))
        continue;
      rewriter.setInsertionPointToStart(op.getBlock());
      Value position = linalg::IndexOp::create(rewriter, op.getLoc(), axis);
      rewriter.startOpModification(element);
      index.set(position);
      rewriter.finalizeOpModification(element);
      changed = true;
    }
  }
  return success(changed);
}

/// A copy through a map like (i floordiv 2) or (4 - i) is a gather.
static LogicalResult spellAsGather(linalg::GenericOp op,
                                   PatternRewriter &rewriter) {
  Block &body = *op.getBlock();
  if (op.getNumDpsInputs() != 1 || op->getNumResults() != 1 ||
      op.getNumReductionLoops() != 0 || !llvm::hasSingleElement(body) ||
      body.back().getOperand(0) != body.getArgument(0))
    return failure();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (maps[0].isProjectedPermutation(/*allowZeroInResults=*/true) ||
      !maps[1].isIdentity())
    return failure();
  auto gather = [&](ImplicitLocOpBuilder &b, ValueRange) {
    SmallVector<Value> loops = createLoopIndices(b, op.getNumLoops());
    SmallVector<Value> indices;
    for (AffineExpr expr : maps[0].getResults())
      indices.push_back(
          affine::expandAffineExpr(b, b.getLoc(), expr, loops, {}));
    return tensor::ExtractOp::create(b, op.getInputs()[0], indices);
  };
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, createGeneric(b, {}, op.getOutputs()[0], maps[1],
                                       op.getIteratorTypesArray(), gather));
  return success();
}

/// The one axis that `op` sums a tensor over, starting from 0.
static std::optional<int64_t> getSummedAxis(linalg::ReduceOp op) {
  if (!op || op.getNumDpsInputs() != 1 || op.getDimensions().size() != 1 ||
      !op.hasPureTensorSemantics() || readFill(op.getInits().front()) != 0.0 ||
      !isa_and_nonnull<arith::AddFOp>(getCombiner(op)))
    return std::nullopt;
  return op.getDimensions().front();
}

/// TOSA sums an image one axis at a time, which hides a global pool.
static LogicalResult mergeSums(linalg::ReduceOp second,
                               PatternRewriter &rewriter) {
  auto expand = second->getOperand(0).getDefiningOp<tensor::ExpandShapeOp>();
  auto first =
      expand ? expand.getSrc().getDefiningOp<linalg::ReduceOp>() : nullptr;
  std::optional<int64_t> a = getSummedAxis(first), b = getSummedAxis(second);
  if (!a || !b || *a == *b || !first->hasOneUse() || !expand->hasOneUse() ||
      getShape(expand).size() != 4)
    return failure();
  Location loc = second.getLoc();
  Value image = first->getOperand(0);
  SmallVector<int64_t> shape(getShape(image));
  shape[*a] = 1;
  if (ArrayRef(shape) != getShape(expand) ||
      llvm::count(shape, ShapedType::kDynamic) > 1)
    return failure();

  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(rewriter, loc, image);
  AffineMap identity = rewriter.getMultiDimIdentityMap(4);
  SmallVector<AffineExpr> kept(identity.getResults());
  SmallVector iterators(4, utils::IteratorType::parallel);
  for (int64_t axis : {*a, *b}) {
    sizes[axis] = rewriter.getIndexAttr(1);
    kept[axis] = rewriter.getAffineConstantExpr(0);
    iterators[axis] = utils::IteratorType::reduction;
  }
  ImplicitLocOpBuilder builder(loc, rewriter);
  Value init = createZeroFill(builder, sizes, getElementTypeOrSelf(image));
  auto sum = linalg::GenericOp::create(
      rewriter, loc, init.getType(), image, init,
      ArrayRef{identity, AffineMap::get(4, 0, kept, rewriter.getContext())},
      iterators);
  rewriter.cloneRegionBefore(second.getCombiner(), sum.getRegion(),
                             sum.getRegion().end());
  Layout others;
  for (int64_t axis : llvm::seq<int64_t>(4))
    if (axis != *b)
      others.push_back({axis});
  rewriter.replaceOp(second,
                     rewriter.createOrFold<tensor::CastOp>(
                         loc, second.getType(0),
                         toCanonical(rewriter, sum.getResult(0), others)));
  return success();
}

namespace {
/// The kernels slide along two axes. A convolution's third becomes two plain
/// ones: its positions are more images, and its offsets more channels.
struct UnfoldThirdWindow : OpInterfaceRewritePattern<linalg::LinalgOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;
  LogicalResult matchAndRewrite(linalg::LinalgOp op,
                                PatternRewriter &rewriter) const override;
};
} // namespace

LogicalResult
UnfoldThirdWindow::matchAndRewrite(linalg::LinalgOp op,
                                   PatternRewriter &rewriter) const {
  if (!isOnF32Tensors(op) || op.getNumDpsInputs() != 2 ||
      !isMultiplyAccumulate(*op.getBlock()))
    return failure();
  std::optional<WindowedInput> input = analyzeWindows(op, /*mostWindows=*/3);
  if (!input || input->windows.size() != 3 ||
      input->windows[0].offsetLoop < 0 || !isConstant(op->getOperand(1)))
    return failure();
  const WindowAxis &window = input->windows.front();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value image = op->getOperand(0);
  SmallVector<Range> loops = op.createLoopRanges(b, b.getLoc());
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, b.getLoc(), image);
  sizes[window.axis] = loops[window.offsetLoop].size;
  sizes.insert(sizes.begin() + window.axis, loops[window.positionLoop].size);
  auto gather = [&](ImplicitLocOpBuilder &b, ValueRange) {
    SmallVector<Value> indices = createLoopIndices(b, sizes.size());
    AffineExpr place = b.getAffineDimExpr(window.axis) * window.stride +
                       b.getAffineDimExpr(window.axis + 1) * window.dilation;
    indices[window.axis] =
        affine::expandAffineExpr(b, b.getLoc(), place, indices, {});
    indices.erase(indices.begin() + window.axis + 1);
    return tensor::ExtractOp::create(b, image, indices);
  };
  Value unfolded = createMap(b, sizes, b.getF32Type(), {}, {}, gather);

  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps[0] = maps[0].dropResult(window.axis);
  for (int64_t loop : {window.offsetLoop, window.positionLoop})
    maps[0] = maps[0].insertResult(b.getAffineDimExpr(loop), window.axis);
  auto convolution = linalg::GenericOp::create(
      b, op->getResultTypes(), ValueRange{unfolded, op->getOperand(1)},
      op.getDpsInits(), maps, op.getIteratorTypesArray());
  rewriter.cloneRegionBefore(op->getRegion(0), convolution.getRegion(),
                             convolution.getRegion().end());
  rewriter.replaceOp(op, convolution);
  return success();
}

void normalizeSpellings(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  patterns.add<UnfoldThirdWindow>(module.getContext());
  patterns.add(mergeSums);
  patterns.add(spellAsGather);
  patterns.add(raiseConcat);
  patterns.add(exposeKeptAxes);
  simplify(module, std::move(patterns));
}

} // namespace mlir::qgraph

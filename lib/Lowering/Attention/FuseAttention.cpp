//===- FuseAttention.cpp - Two products and a softmax as one kernel -------===//
//
// The earlier stages see attention as its layers, each with its own name and
// specs. A target that has the kernel joins them, if both products are of
// floats, or both of bytes with a scale for each row of probabilities.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Layout.h"
#include "Analysis/Queries.h"
#include "Analysis/Views.h"
#include "Dialect/Common.h"
#include "Lowering/Attention/Mask.h"
#include "Lowering/Pass.h"
#include "Simplify/Simplify.h"
#include "qgraph/Matching.h"
#include "qrt/qrt.h"
#include "llvm/Support/DebugLog.h"

#define DEBUG_TYPE "qlower-attention"

namespace mlir::qgraph {

#define GEN_PASS_DEF_FUSEATTENTION
#include "qgraph/LoweringPasses.h.inc"

namespace {
/// Keys or values as the kernel reads them, [matrices, rows, width].
struct KernelRows {
  Value tensor;
  /// Of a quantized cache, or 0.
  int32_t bits = 0;
  /// If only the first rows count, their number.
  OpFoldResult length = nullptr;
};

/// The product of probabilities and values.
struct ValueProduct {
  qkernel::MatmulOp op;
  /// If the probabilities are rounded: what multiplies the sums by their
  /// scales.
  linalg::GenericOp rescaling = nullptr;
};
} // namespace

static bool reducesOnlyColumns(Operation *op) {
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op))
    return int64_t(softmax.getDimension()) + 1 == softmax.getInputOperandRank();
  auto reduction = dyn_cast<linalg::LinalgOp>(op);
  if (!reduction || reduction.getNumReductionLoops() == 0)
    return true;
  SmallVector<unsigned> loops;
  reduction.getReductionDims(loops);
  AffineMap input = reduction.getIndexingMapsArray().front();
  return loops.size() == 1 && input.isIdentity() &&
         loops.front() + 1 == input.getNumResults();
}

/// The softmax of each row of `scores`, if nothing else reads the scores or any
/// step on the way.
static Value findRowSoftmax(Value scores) {
  Operation *first = nullptr;
  for (OpOperand &use : scores.getUses())
    if (Operation *user = use.getOwner();
        readsElements(use) && user->getBlock() == scores.getParentBlock() &&
        (!first || user->isBeforeInBlock(first)))
      first = user;
  std::optional<Layer> softmax = first ? matchSoftmax(first) : std::nullopt;
  if (!softmax || first->getOperand(0) != scores ||
      getShape(softmax->result) != getShape(scores))
    return nullptr;
  auto staysInside = [&](Value value) {
    return value == softmax->result ||
           llvm::all_of(value.getUses(), [&](OpOperand &use) {
             return !readsElements(use) ||
                    llvm::is_contained(softmax->ops, use.getOwner());
           });
  };
  auto keepsOrder = [](Operation *op) {
    auto step = dyn_cast<linalg::LinalgOp>(op);
    return !step ||
           llvm::all_of(step.getIndexingMapsArray(), [](AffineMap map) {
             return llvm::is_sorted(llvm::to_vector(llvm::map_range(
                 llvm::make_filter_range(map.getResults(),
                                         llvm::IsaPred<AffineDimExpr>),
                 [](AffineExpr loop) {
                   return cast<AffineDimExpr>(loop).getPosition();
                 })));
           });
  };
  bool fits =
      staysInside(scores) && llvm::all_of(softmax->ops, [&](Operation *op) {
        return reducesOnlyColumns(op) && keepsOrder(op) &&
               llvm::all_of(op->getResults(), staysInside);
      });
  return fits ? softmax->result : nullptr;
}

static bool hasPlainEpilogue(qkernel::MatmulOp op) {
  return !op.getResidualEncodingAttr() && !op.getClampAttr();
}

static bool multipliesBySymmetricBytes(qkernel::MatmulOp op) {
  qkernel::EncodingAttr lhs = op.getLhsEncodingAttr();
  qkernel::EncodingAttr rhs = op.getRhsEncodingAttr();
  return lhs && lhs.getBits() == 8 && rhs.getBits() == 8 && !rhs.isUnsigned() &&
         rhs.getZeroPoint() == 0;
}

/// The last of the views that only regroup the matrices of `scores`.
static Value skipRegrouping(Value scores, qkernel::MatmulOp first) {
  for (OpOperand *use = getOnlyUse(scores);
       use && regroupsScores(use->getOwner(), first); use = getOnlyUse(scores))
    scores = use->getOwner()->getResult(0);
  return scores;
}

/// The product that weighs values by `weights`, if nothing else reads those.
static qkernel::MatmulOp findWeighing(Value weights) {
  OpOperand *use = getOnlyUse(weights);
  auto product = use ? dyn_cast<qkernel::MatmulOp>(use->getOwner()) : nullptr;
  return product && use == &product.getLhsMutable() &&
                 hasPlainEpilogue(product) && !product.getResidual()
             ? product
             : nullptr;
}

/// The op that rounds each row so that its largest element becomes 255, if
/// nothing else reads the rows.
static QuantizeOp findRowRounding(Value rows) {
  QuantizeOp rounding;
  for (Operation *user : rows.getUsers())
    if (auto found = dyn_cast<QuantizeOp>(user))
      rounding = found;
  auto scale =
      rounding ? rounding.getScale().getDefiningOp<DynamicScaleOp>() : nullptr;
  auto isOwn = [&](OpOperand &use) {
    return !readsElements(use) || use.getOwner() == rounding ||
           use.getOwner() == scale;
  };
  bool fits = scale && scale.getInput() == rows &&
              llvm::all_of(rows.getUses(), isOwn) &&
              scale.getDivisor().isExactlyValue(UINT8_MAX) &&
              llvm::equal(scale.getAxes(),
                          llvm::seq(getTensorType(rows).getRank() - 1)) &&
              rounding.getAxes() == scale.getAxes() &&
              !rounding.getZeroPoint() && rounding.getMin() == 0 &&
              rounding.getMax() == UINT8_MAX &&
              rounding.getRounding() == Rounding::Even;
  return fits ? rounding : nullptr;
}

/// The op that multiplies each row of `sums` by its scale, and does no more.
static linalg::GenericOp findRescaling(Value sums, Value scales) {
  OpOperand *use = getOnlyUse(sums);
  while (use && regroupsMatrices(use->getOwner()))
    use = getOnlyUse(use->getOwner()->getResult(0));
  auto op = use ? dyn_cast<linalg::GenericOp>(use->getOwner()) : nullptr;
  if (!op || !isa_and_nonnull<arith::MulFOp>(matchBinary(op)) ||
      use->getOperandNumber() != 0 || op->getOperand(1) != scales)
    return nullptr;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  bool isByRow = maps[0].isIdentity() && maps[2].isIdentity() &&
                 maps[1] == maps[0].dropResult(maps[0].getNumResults() - 1);
  return isByRow ? op : nullptr;
}

/// Its op is null unless it has the kind of operands that `first` has.
static ValueProduct findValueProduct(Value probabilities,
                                     qkernel::MatmulOp first) {
  probabilities = skipRegrouping(probabilities, first);
  if (!first.getLhsEncodingAttr())
    return {findWeighing(probabilities)};
  QuantizeOp rounding = findRowRounding(probabilities);
  qkernel::MatmulOp op =
      rounding ? findWeighing(skipRegrouping(rounding, first)) : nullptr;
  if (!op || !multipliesBySymmetricBytes(op) || op.getOutputEncodingAttr() ||
      op.getLhsEncodingAttr().getScaleValue() != 1 ||
      op.getLhsEncodingAttr().getZeroPoint() != 0 ||
      ShapedType::isDynamic(getShape(op).back()))
    return {};
  linalg::GenericOp rescaling = findRescaling(op, rounding.getScale());
  return {rescaling ? op : nullptr, rescaling};
}

/// Whether the kernel takes the operands of `op` as queries and keys.
static bool mayScore(qkernel::MatmulOp op) {
  int64_t depth = getShape(op.getLhs()).back();
  return hasPlainEpilogue(op) && !op.getOutputEncodingAttr() &&
         (!op.getLhsEncodingAttr() ||
          (multipliesBySymmetricBytes(op) && ShapedType::isStatic(depth) &&
           depth <= QRT_DEEPEST_INTEGER_KEYS));
}

/// Finds where the rows lie: perhaps once for several heads, or in a cache.
/// With `ignoresCenter`, rows may all differ by one vector from the true ones.
static KernelRows buildRows(ImplicitLocOpBuilder &b, Value matrices,
                            bool isTransposed, bool ignoresCenter) {
  Value rows = matrices;
  Layout layout;
  // Each round passes the views within one grouping of the heads.
  while (true) {
    while (regroupsMatrices(rows.getDefiningOp()))
      rows = rows.getDefiningOp()->getOperand(0);
    Broadcast whole = Broadcast::whole(rows), source = whole.skipViews();
    // The kernel shares a matrix among successive heads only.
    SmallVector<int64_t> varying = findVaryingAxes(source);
    SmallVector<int64_t> all = findVaryingAxes(whole);
    size_t inMatrix = llvm::count_if(
        all, [&](int64_t axis) { return axis >= whole.rowAxis(); });
    if (varying.size() < inMatrix ||
        ArrayRef(varying).take_back(inMatrix) !=
            ArrayRef(all).take_back(inMatrix) ||
        ArrayRef(varying).drop_back(inMatrix) !=
            ArrayRef(all).take_front(varying.size() - inMatrix))
      source = whole;
    rows = source.tensor;
    layout = source.getLayout();
    if (isTransposed)
      std::swap(layout[1], layout[2]);
    int64_t rank = getTensorType(rows).getRank();
    bool isInOrder = llvm::is_sorted(flatten(layout)) &&
                     llvm::is_contained(layout[1], rank - 2) &&
                     llvm::is_contained(layout[2], rank - 1);
    if (!isInOrder)
      return {toCanonical(b, rows, layout)};
    isTransposed = false;
    if (!regroupsMatrices(rows.getDefiningOp()))
      break;
  }

  KernelRows result = {rows};
  if (auto decode = rows.getDefiningOp<DecodeRowsOp>();
      decode && (ignoresCenter || !decode.getCenterAttr()))
    result = {decode.getInput(), int32_t(decode.getBits())};
  if (auto slice = result.tensor.getDefiningOp<tensor::ExtractSliceOp>();
      slice && takesFirstRows(slice)) {
    result.tensor = slice.getSource();
    result.length = *std::prev(slice.getMixedSizes().end(), 2);
  }
  result.tensor = mergeLeadingAxes(b, result.tensor);
  return result;
}

static LogicalResult fuseAttention(qkernel::MatmulOp first) {
  if (!mayScore(first))
    return failure();
  Scores scores = {first};
  if (first.getResidual())
    scores.terms.push_back({Broadcast::whole(first.getResidual()).skipViews()});
  scores = followScores(scores);
  Value probabilities = findRowSoftmax(scores.value);
  auto [second, rescaling] =
      probabilities ? findValueProduct(probabilities, first) : ValueProduct();
  if (rescaling)
    scores.scale *= double(first.getLhsEncodingAttr().getScaleValue()) *
                    first.getRhsEncodingAttr().getScaleValue();
  if (!second || !std::isfinite(float(scores.scale)) ||
      (scores.cap != 0 && !std::isnormal(float(scores.cap))))
    return failure();

  ImplicitLocOpBuilder b(first.getLoc(), second);
  std::optional<KernelMask> mask = buildMask(b, scores);
  if (!mask) {
    LDBG() << "no kernel takes the mask of " << first.getLayer();
    return failure();
  }
  // A center of the keys shifts all scores of a query alike.
  KernelRows keys = buildRows(b, first.getRhs(), /*isTransposed=*/true,
                              /*ignoresCenter=*/scores.cap == 0);
  KernelRows values = buildRows(b, second.getRhs(), /*isTransposed=*/false,
                                /*ignoresCenter=*/false);
  OpFoldResult length = keys.length ? keys.length : values.length;
  // Codes hide NaN, so the guard would search the unused rows for it too.
  if (length && second.getOutputEncodingAttr())
    return failure();
  // A bias also tells the kernel how many rows of a cache to read.
  if (length && mask->biases.empty()) {
    OpFoldResult one = b.getIndexAttr(1);
    mask->biases = {createZeroFill(b, {one, one, length}, b.getF32Type())};
    mask->biasRepeats = {1};
  }
  second.getResult().replaceAllUsesWith(qkernel::AttentionOp::create(
      b, second.getType(), first.getLayer(), first.getLhs(), keys.tensor,
      values.tensor, mask->biases, mask->bounds, APFloat(float(scores.scale)),
      APFloat(float(scores.cap)), APFloat(mask->hidden), keys.bits, values.bits,
      mask->biasRepeats, mask->boundsRepeats, second.getOutputEncodingAttr(),
      first->hasAttr(kMayRoundAttr) && second->hasAttr(kMayRoundAttr),
      first.getLhsEncodingAttr(), second.getRhsEncodingAttr()));
  if (rescaling)
    rescaling.getResult(0).replaceAllUsesWith(rescaling->getOperand(0));
  return success();
}

namespace {
struct FuseAttentionPass : impl::FuseAttentionBase<FuseAttentionPass> {
  void runOnEntry(func::FuncOp function) override {
    bool isAnyFused = false;
    function.walk([&](qkernel::MatmulOp op) {
      if (succeeded(fuseAttention(op))) {
        isAnyFused = true;
        ++fused;
      }
    });
    // The replaced ops still give their sizes to others.
    if (isAnyFused)
      simplify(function);
  }
};
} // namespace

} // namespace mlir::qgraph

#undef DEBUG_TYPE

//===- Products.cpp - What linear layers, matmuls and convolutions share --===//

#include "Layers/Products.h"
#include "Analysis/Layout.h"
#include "Analysis/Views.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Layers/Builtin.h"
#include "Layers/Flow.h"

namespace mlir::qgraph {

ArrayRef<int64_t> getChannelAxes(const Layer &layer) {
  return layer.resultLayout.back();
}

/// fromCanonical can infer only one dynamic size in each group.
static bool canRestoreResult(const Layer &layer) {
  return llvm::all_of(layer.resultLayout, [&](ArrayRef<int64_t> group) {
    return llvm::count(pick(getShape(layer.result), group),
                       ShapedType::kDynamic) <= 1;
  });
}

std::optional<Layer> matchProduct(Operation *op) {
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (!isOnF32Tensors(op) || !isMultiplyAccumulate(*linalgOp.getBlock()))
    return std::nullopt;
  std::optional<Layer> layer = matchContraction(linalgOp);
  if (!layer)
    layer = matchConvolution(linalgOp);
  if (!layer || !canRestoreResult(*layer))
    return std::nullopt;
  return layer;
}

/// Takes over `result + constant[channel]`.
static void absorbTrailingBias(Layer &layer) {
  OpOperand *use = getOnlyUse(layer.result);
  if (!use || !isa_and_nonnull<arith::AddFOp>(matchBinary(use->getOwner())))
    return;
  auto add = cast<linalg::LinalgOp>(use->getOwner());
  if (!isOnF32Tensors(add) || !isPointwise(add, use))
    return;

  OpOperand *bias = add.getDpsInputOperand(1 - use->getOperandNumber());
  std::optional<SmallVector<int64_t>> axisOfLoop = getAxisOfLoop(add, bias);
  if (!axisOfLoop)
    return;
  SmallVector<int64_t> axes = pick(*axisOfLoop, getChannelAxes(layer));
  if (llvm::is_contained(axes, -1) || !isBias(bias->get(), axes))
    return;
  layer.operands.push_back(
      {bias, OperandRole::Bias, {llvm::to_vector<2>(axes)}});
  extendLayer(layer, add);
}

std::optional<Layer> matchWholeProduct(Operation *op) {
  std::optional<Layer> product = matchProduct(op);
  if (!product || cast<linalg::LinalgOp>(op).getNumReductionLoops() == 0)
    return std::nullopt;
  Layer &layer = *product;
  OpOperand *init = cast<linalg::LinalgOp>(op).getDpsInitOperand(0);
  bool weighted = layer.find(OperandRole::Weight);
  if (!isZeroInit(init->get())) {
    if (!weighted || !isBias(init->get(), getChannelAxes(layer)))
      return std::nullopt;
    layer.operands.push_back(
        {init, OperandRole::Bias, {layer.resultLayout.back()}});
  }
  if (isConvolution(layer))
    completeConvolution(layer);
  if (weighted && !layer.find(OperandRole::Bias))
    absorbTrailingBias(layer);
  return product;
}

/// Such as the angles of a rotary embedding: no sum to speed up, and much to
/// lose.
static bool isOuterProduct(const Layer &layer) {
  return !isConvolution(layer) &&
         getCanonicalShape(layer.operands.front()).back() == 1;
}

/// Whether a matmul reads an argument of a function that steps, as a result
/// that overwrites state shows. It would round that state, or an encoder's keys
/// and values, anew in every step.
static bool readsCache(const Layer &layer) {
  Value value = layer.operands[1].get();
  while (Operation *op = value.getDefiningOp()) {
    if (auto update = dyn_cast<tensor::InsertSliceOp>(op))
      value = update.getDest();
    else if (isa<tensor::ExtractSliceOp>(op))
      value = op->getOperand(0);
    else if (OpOperand *source = getRearranged(op))
      value = source->get();
    else
      return false;
  }
  auto function = dyn_cast<func::FuncOp>(value.getParentBlock()->getParentOp());
  return function && overwritesState(function);
}

static std::string whyProductStaysFloat(const Layer &layer, Request request) {
  if (request == Request::ForcedRule)
    return "";
  if (isMatmul(layer) && readsCache(layer))
    return "it reads a float cache";
  if (isOuterProduct(layer))
    return "it is an outer product, which integers do not speed up";
  if (request == Request::Rule)
    return "";
  // Such as the first step of a recurrence, on its initial state.
  if (readFill(layer.operands.front().get()) == 0.0)
    return "its input is always 0";
  if (feedsLogarithm(layer.result))
    return "a logarithm would magnify the error of its small results";
  if (feedsOnlySines(layer.result))
    return "its results are angles, whose error does not shrink with them";
  return "";
}

/// The length of each sum: a row of the weight, or else of the first factor.
static double countProductTerms(const Layer &layer, SizeEstimator getSizes) {
  const LayerOperand &side = layer.operands[isMatmul(layer) ? 0 : 1];
  SmallVector<int64_t> shape =
      getCanonicalShape(getSizes(side.get()), side.layout);
  return double(isMatmul(layer)
                    ? shape.back()
                    : llvm::product_of(ArrayRef(shape).drop_front()));
}

KindTraits getProductTraits(CanonicalForm form) {
  KindTraits traits;
  traits.computation = Computation::Product;
  traits.form = form;
  traits.annotator = annotateProduct;
  traits.whyFloat = whyProductStaysFloat;
  traits.getWorkPerElement = countProductTerms;
  return traits;
}

} // namespace mlir::qgraph

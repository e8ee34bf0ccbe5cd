//===- Matching.cpp - From an anchor op to a whole layer ------------------===//

#include "Layers/Matching.h"
#include "Analysis/Constants.h"
#include "Analysis/Elementwise.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Layers/Experts.h"
#include "Layers/Kinds.h"

namespace mlir::qgraph {

Layer createLayer(StringRef kind, Operation *op) {
  Layer layer;
  layer.kind = kind;
  layer.anchor = op;
  layer.ops = {op};
  layer.result = op->getResult(0);
  return layer;
}

void addReadsOf(Value input, Layer &layer) {
  for (Operation *op : layer.ops)
    for (OpOperand &operand : op->getOpOperands())
      if (operand.get() == input && readsElements(operand))
        layer.operands.push_back({&operand, OperandRole::Activation, {}});
}

ArrayRef<int64_t> getChannelAxes(const Layer &layer) {
  return layer.resultLayout.back();
}

static bool isOnF32Tensors(linalg::LinalgOp op) {
  return op && op->getNumResults() == 1 &&
         llvm::all_of(op->getOperandTypes(), [](Type type) {
           return isa<RankedTensorType>(type) &&
                  cast<ShapedType>(type).getElementType().isF32();
         });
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
  if (!isOnF32Tensors(linalgOp) || !isMultiplyAccumulate(*linalgOp.getBlock()))
    return std::nullopt;
  std::optional<Layer> layer = matchContraction(linalgOp);
  if (!layer)
    layer = matchConvolution(linalgOp);
  if (!layer || !canRestoreResult(*layer))
    return std::nullopt;
  layer->anchor = op;
  layer->ops = {op};
  return layer;
}

/// The layout of the tensor that `reassociation` collapses one of `shape` into.
/// Fails unless each merged run lies, in order, inside one group.
static std::optional<Layout>
collapseLayout(const Layout &layout,
               ArrayRef<ReassociationIndices> reassociation) {
  SmallVector<int64_t> listed = flatten(layout);
  Layout collapsed;
  for (ArrayRef<int64_t> group : layout) {
    collapsed.emplace_back();
    while (!group.empty()) {
      const auto *run = llvm::find_if(reassociation, [&](const auto &axes) {
        return llvm::is_contained(axes, group.front());
      });
      if (run == reassociation.end())
        return std::nullopt;
      for (int64_t axis : *run)
        if (llvm::is_contained(listed, axis) &&
            (group.empty() || group.consume_front() != axis))
          return std::nullopt;
      collapsed.back().push_back(run - reassociation.begin());
    }
  }
  return collapsed;
}

/// Front ends split the channels around a grouped convolution.
static void absorbGroupReshapes(Layer &layer) {
  LayerOperand &input = layer.operands.front();
  if (auto expand = input.get().getDefiningOp<tensor::ExpandShapeOp>();
      expand && feedsOnlyWindows(expand)) {
    if (auto layout =
            collapseLayout(input.layout, expand.getReassociationIndices())) {
      input = {&expand.getSrcMutable(), input.role, *layout};
      layer.ops.push_back(expand);
    }
  }
  OpOperand *use = getOnlyUse(layer.result);
  if (auto collapse = dyn_cast_or_null<tensor::CollapseShapeOp>(
          use ? use->getOwner() : nullptr)) {
    if (auto layout = collapseLayout(layer.resultLayout,
                                     collapse.getReassociationIndices())) {
      layer.result = collapse;
      layer.resultLayout = *layout;
      layer.ops.push_back(collapse);
    }
  }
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
  layer.result = add->getResult(0);
  layer.ops.push_back(add);
}

static std::optional<Layer> completeProduct(Layer layer) {
  OpOperand *init = cast<linalg::LinalgOp>(layer.anchor).getDpsInitOperand(0);
  bool weighted = layer.find(OperandRole::Weight);
  if (!isZeroInit(init->get())) {
    if (!weighted || !isBias(init->get(), getChannelAxes(layer)))
      return std::nullopt;
    layer.operands.push_back(
        {init, OperandRole::Bias, {layer.resultLayout.back()}});
  }
  if (isConvolution(layer)) {
    absorbGroupReshapes(layer);
    absorbPadding(layer, [](double value) { return value == 0; });
    absorbSpreading(layer);
  }
  if (weighted && !layer.find(OperandRole::Bias))
    absorbTrailingBias(layer);
  return layer;
}

/// The operands of a difference or product, where one may be broadcast. Those
/// inside a normalization make no layer.
static std::optional<Layer> matchArithmetic(Operation *op) {
  Operation *step = matchBinary(op);
  if (!isa_and_nonnull<arith::SubFOp, arith::MulFOp>(step) ||
      op->getOperand(0) == op->getOperand(1))
    return std::nullopt;
  Layer layer = createLayer(isa<arith::SubFOp>(step) ? "sub" : "mul", op);
  for (OpOperand &operand : op->getOpOperands().take_front(2)) {
    if (!isF32Tensor(operand.get()) || isConstant(operand.get()) ||
        isStatistic(operand.get()))
      return std::nullopt;
    layer.operands.push_back({&operand, OperandRole::Activation, {}});
  }
  return layer;
}

static std::optional<Layer> matchElementwise(linalg::LinalgOp op) {
  if (std::optional<std::array<OpOperand *, 2>> operands = matchAdd(op)) {
    Layer layer = createLayer("add", op);
    for (OpOperand *operand : *operands)
      layer.operands.push_back({operand, OperandRole::Activation, {}});
    return layer;
  }
  if (std::optional<Layer> layer = matchArithmetic(op))
    return layer;
  return matchFunction(op);
}

std::optional<Layer> matchBuiltinLayer(Operation *op) {
  for (auto *match :
       {matchConcat, matchBilinear, matchGather, matchSoftmax, matchExperts})
    if (std::optional<Layer> layer = match(op))
      return layer;
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (!linalgOp || op->getNumResults() != 1)
    return std::nullopt;
  if (linalgOp.getNumReductionLoops() == 0)
    return matchElementwise(linalgOp);
  if (std::optional<Layer> product = matchProduct(op))
    return completeProduct(std::move(*product));
  return isOnF32Tensors(linalgOp) ? matchPool(linalgOp) : std::nullopt;
}

} // namespace mlir::qgraph

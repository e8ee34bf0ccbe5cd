//===- Convolution.cpp - Convolutions, plain and transposed ---------------===//

#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Layers/Builtin.h"
#include "Layers/Products.h"
#include "Layers/Windows.h"

namespace mlir::qgraph {

/// The layout of the tensor that `reassociation` collapses its own into.
/// Fails unless each merged run lies, in order, inside one group.
static std::optional<Layout>
collapseLayout(const Layout &layout,
               ArrayRef<ReassociationIndices> reassociation) {
  SmallVector<int64_t> listed = flatten(layout);
  auto isListed = [&](int64_t axis) {
    return llvm::is_contained(listed, axis);
  };
  Layout collapsed;
  for (ArrayRef<int64_t> group : layout) {
    auto axes = collapseAxes(group, reassociation, isListed);
    if (!axes)
      return std::nullopt;
    collapsed.emplace_back(ArrayRef(*axes));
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
      layer.resultLayout = *layout;
      extendLayer(layer, collapse);
    }
  }
}

/// Takes over the op that spreads the input of a transposed convolution.
static void absorbSpreading(Layer &layer) {
  LayerOperand &input = layer.operands.front();
  auto insert = input.get().getDefiningOp<tensor::InsertSliceOp>();
  if (getPaddingValue(insert) != 0.0 || !feedsOnlyWindows(insert) ||
      insert.getSourceType().getRank() != insert.getType().getRank() ||
      !insert.getOffsets().empty() || !insert.getStrides().empty())
    return;
  Window window = layer.window;
  ArrayRef<int64_t> source = getShape(insert.getSource());
  for (auto [axis, size] : llvm::enumerate(getShape(insert))) {
    int64_t offset = insert.getStaticOffset(axis),
            step = insert.getStaticStride(axis);
    size_t i = llvm::is_contained(input.layout[1], axis) ? 0 : 1;
    if (!llvm::is_contained(input.layout[i + 1], axis)) {
      // A dynamic batch is checked against the result at run time.
      if (offset != 0 || step != 1 || source[axis] != size)
        return;
      continue;
    }
    if (ShapedType::isDynamic(size) || source[axis] < 1 || step < 1 ||
        window.strides[i] != 1)
      return;
    window.spread[i] = step;
    window.padding[i] += offset;
    window.padding[i + 2] += size - offset - (source[axis] - 1) * step - 1;
  }
  if (ShapedType::isDynamicShape(
          ArrayRef(getCanonicalResultShape(layer)).drop_front()))
    return;
  layer.window = window;
  if (window.spread != Window().spread)
    layer.kind =
        layer.kind == "conv1d" ? "conv_transpose1d" : "conv_transpose2d";
  input.edge = &insert.getSourceMutable();
  layer.ops.push_back(insert);
}

void completeConvolution(Layer &layer) {
  absorbGroupReshapes(layer);
  absorbPadding(layer, [](double value) { return value == 0; });
  absorbSpreading(layer);
}

std::optional<Layer> matchConvolution(linalg::LinalgOp op) {
  OpOperand *weight = op.getDpsInputOperand(1);
  std::optional<WindowedInput> input = analyzeWindows(op);
  auto weightAxes = getAxisOfLoop(op, weight);
  auto resultAxes = getAxisOfLoop(op, op.getDpsInitOperand(0));
  Layer layer = createLayer("conv2d", op);
  if (!input || !weightAxes || !resultAxes ||
      !getTensorType(weight->get()).hasStaticShape() ||
      !setWindow(layer, op, *input))
    return std::nullopt;

  Layout inputLayout(4), weightLayout(4), resultLayout(4);
  SmallVector<int64_t> unseen = op.getStaticLoopRanges();
  for (auto [i, window] : llvm::enumerate(input->windows)) {
    if ((*weightAxes)[window.positionLoop] >= 0 ||
        (*resultAxes)[window.positionLoop] < 0)
      return std::nullopt;
    size_t dim = 1 + input->firstDim + i;
    inputLayout[dim] = {window.axis};
    resultLayout[dim] = {(*resultAxes)[window.positionLoop]};
    unseen[window.positionLoop] = 1;
    if (window.offsetLoop < 0)
      continue;
    if ((*weightAxes)[window.offsetLoop] < 0)
      return std::nullopt;
    weightLayout[dim] = {(*weightAxes)[window.offsetLoop]};
    unseen[window.offsetLoop] = 1;
  }

  SmallVector<int64_t> depthAxes;
  for (auto [axis, loop] : input->plain) {
    int64_t inWeight = (*weightAxes)[loop], inResult = (*resultAxes)[loop];
    if (inWeight >= 0 && inResult >= 0) {
      layer.groups *= getShape(weight->get())[inWeight];
      inputLayout[3].push_back(axis);
      weightLayout[0].push_back(inWeight);
      resultLayout[3].push_back(inResult);
    } else if (inWeight >= 0) {
      depthAxes.push_back(axis);
      weightLayout[3].push_back(inWeight);
    } else if (inResult >= 0) {
      inputLayout[0].push_back(axis);
      resultLayout[0].push_back(inResult);
    } else {
      return std::nullopt;
    }
    unseen[loop] = 1;
  }
  llvm::append_range(inputLayout[3], depthAxes);

  // What remains counts the output channels of one group.
  for (auto [loop, extent] : llvm::enumerate(unseen)) {
    int64_t inWeight = (*weightAxes)[loop], inResult = (*resultAxes)[loop];
    if (inWeight >= 0 && inResult >= 0 &&
        !llvm::is_contained(weightLayout[0], inWeight)) {
      weightLayout[0].push_back(inWeight);
      resultLayout[3].push_back(inResult);
    } else if (extent != 1) {
      return std::nullopt;
    }
  }
  if (layer.groups == 0)
    return std::nullopt;

  if (input->windows.size() == 1)
    layer.kind = "conv1d";
  layer.operands = {
      {op.getDpsInputOperand(0), OperandRole::Activation, inputLayout},
      {weight, OperandRole::Weight, weightLayout}};

  layer.resultLayout = resultLayout;
  return layer;
}

void addConvolutionKinds(KindRegistry &kinds) {
  KindTraits traits =
      getProductTraits({/*activations=*/1, /*rank=*/4, /*weightRank=*/4});
  traits.hasWindow = true;
  for (StringRef kind :
       {"conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d"})
    cantFail(kinds.add(kind, traits));
}

} // namespace mlir::qgraph

//===- Pooling.cpp - Max and average pools --------------------------------===//

#include "Analysis/Constants.h"
#include "Analysis/Elementwise.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Layers/Builtin.h"
#include "Layers/Windows.h"

#include <cfloat>

namespace mlir::qgraph {

static bool matchSlidingPool(Layer &layer, linalg::LinalgOp op,
                             ArrayRef<int64_t> resultAxes) {
  std::optional<WindowedInput> input = analyzeWindows(op);
  if (!input || input->plain.empty() || input->plain.size() > 2 ||
      !setWindow(layer, op, *input))
    return false;
  Layout &layout = layer.operands.front().layout;
  SmallVector<int64_t> unseen = op.getStaticLoopRanges();
  auto place = [&](int64_t dim, int64_t axis, int64_t loop) {
    layout[dim] = {axis};
    layer.resultLayout[dim] = {resultAxes[loop]};
    unseen[loop] = 1;
  };
  if (input->plain.size() == 2)
    place(0, input->plain.front().first, input->plain.front().second);
  place(3, input->plain.back().first, input->plain.back().second);
  for (auto [i, window] : llvm::enumerate(input->windows)) {
    place(int64_t(1 + input->firstDim + i), window.axis, window.positionLoop);
    if (window.offsetLoop >= 0)
      unseen[window.offsetLoop] = 1;
  }
  return llvm::all_of(unseen, [](int64_t extent) { return extent == 1; });
}

/// A reduction over both spatial axes of an NCHW or NHWC tensor.
static bool matchGlobalPool(Layer &layer, linalg::LinalgOp op,
                            ArrayRef<int64_t> resultAxes) {
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  if (op.getNumLoops() != 4 || !op.getIndexingMapsArray()[0].isIdentity() ||
      reduced.size() != 2 || reduced[0] == 0 || reduced[1] != reduced[0] + 1 ||
      resultAxes[reduced[0]] >= 0 || resultAxes[reduced[1]] >= 0 ||
      llvm::is_contained(getShape(op->getOperand(0)), 0))
    return false;
  int64_t channel = reduced[0] == 1 ? 3 : 1;
  layer.operands.front().layout = {{0}, {reduced[0]}, {reduced[1]}, {channel}};
  layer.resultLayout = {{resultAxes[0]}, {}, {}, {resultAxes[channel]}};
  layer.window.kernel = {0, 0};
  return true;
}

static void absorbDivision(Layer &layer) {
  OpOperand *use = getOnlyUse(layer.result);
  std::optional<ChannelAffine> affine =
      use ? matchAffine(*use, {}) : std::nullopt;
  if (!affine || affine->shift[0] != 0 ||
      !isValidScale(static_cast<float>(1 / affine->scale[0])))
    return;
  layer.divisor = static_cast<float>(1 / affine->scale[0]);
  extendLayer(layer, use->getOwner());
}

std::optional<Layer> matchPool(Operation *anchor) {
  auto op = dyn_cast<linalg::LinalgOp>(anchor);
  if (!isOnF32Tensors(anchor) || op.getNumReductionLoops() == 0)
    return std::nullopt;
  Operation *combiner = op.getNumDpsInputs() ? getCombiner(op) : nullptr;
  auto resultAxes = getAxisOfLoop(op, op.getDpsInitOperand(0));
  if (!combiner || !resultAxes)
    return std::nullopt;

  Layer layer = createLayer("max_pool2d", op);
  layer.operands = {
      {op.getDpsInputOperand(0), OperandRole::Activation, Layout(4)}};

  layer.resultLayout.resize(4);
  bool matched = op.getNumDpsInputs() == 1
                     ? matchGlobalPool(layer, op, *resultAxes)
                     : matchSlidingPool(layer, op, *resultAxes);
  if (!matched || llvm::any_of(layer.resultLayout, [](const auto &group) {
        return llvm::is_contained(group, -1);
      }))
    return std::nullopt;

  Value init = op.getDpsInits().front();
  bool slides = layer.window.kernel[0] != 0;
  if (isa<arith::AddFOp>(combiner) && isZeroInit(init)) {
    layer.kind = "avg_pool2d";
    absorbPadding(layer, [&](double value) { return slides && value == 0; });
    absorbDivision(layer);
    return layer;
  }
  auto isLowest = [](double value) { return value <= -FLT_MAX; };
  if (!isa<arith::MaximumFOp, arith::MaxNumFOp>(combiner) ||
      !isLowest(readUniform(init).value_or(0)))
    return std::nullopt;

  // Each window must see a real element, since int8 has no minus infinity.
  Layer padded = layer;
  absorbPadding(padded, isLowest);
  SmallVector<int64_t> sizes = getCanonicalShape(padded.operands.front());
  for (auto [side, amount] : llvm::enumerate(padded.window.padding))
    if (amount != 0 && (amount >= layer.window.kernel[side % 2] ||
                        layer.window.dilations[side % 2] >
                            std::max<int64_t>(sizes[side % 2 + 1], 1)))
      return layer;
  return padded;
}

void addPoolKinds(KindRegistry &kinds) {
  KindTraits average;
  average.computation = Computation::Pool;
  average.form = CanonicalForm{/*activations=*/1, /*rank=*/4};
  average.hasWindow = true;
  average.annotator = annotateInputs;
  average.worth = Worth::UnlessReadAsFloat;
  cantFail(kinds.add("avg_pool2d", average));

  KindTraits maximum = average;
  maximum.takesMaximum = true;
  maximum.annotator = annotateCopy;
  cantFail(kinds.add("max_pool2d", maximum));
}

} // namespace mlir::qgraph

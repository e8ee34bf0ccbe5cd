//===- Movement.cpp - Layers that only move elements ----------------------===//

#include "Analysis/Constants.h"
#include "Analysis/Gathers.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"
#include "Layers/Builtin.h"

namespace mlir::qgraph {

/// A tensor.concat, or a generic that chooses among several tensors.
std::optional<Layer> matchConcat(Operation *op) {
  SmallVector<OpOperand *> inputs;
  if (auto elements = getGatheredActivations(op); elements.size() > 1)
    for (tensor::ExtractOp element : elements)
      inputs.push_back(&element.getTensorMutable());
  else if (isa<tensor::ConcatOp>(op) && isF32Tensor(op->getResult(0)) &&
           !isConstant(op->getResult(0)))
    llvm::append_range(inputs, llvm::make_pointer_range(op->getOpOperands()));
  else
    return std::nullopt;
  return createLayer("concat", op, inputs);
}

std::optional<Layer> matchGather(Operation *op) {
  SmallVector<tensor::ExtractOp> elements = getGatheredActivations(op);
  if (elements.size() != 1 || isConstant(elements.front().getTensor()))
    return std::nullopt;
  return createLayer("gather", op, &elements.front().getTensorMutable());
}

/// y[b, c, h * r + i, w * r + j] = x[b, (c * r + i) * r + j, h, w], or the same
/// on channels-last data, with c first or last among the channels.
static bool isPixelShuffle(const Layer &layer) {
  Value input = layer.operands.front().get();
  ArrayRef<int64_t> x = getShape(input), y = getShape(layer.result);
  if (x.size() != 4 || y.size() != 4 || ShapedType::isDynamicShape(x) ||
      x[2] == 0 || y[2] <= x[2] || x[0] != y[0])
    return false;
  // Reshapes after the last transpose keep the order of the elements.
  std::optional<StridedView> view = getRowMajorView(input);
  ArrayRef<Operation *> ops = layer.ops;
  while (!isa<linalg::LinalgOp>(ops.back()))
    ops = ops.drop_back();
  for (Operation *op : ops)
    view = view && getViewedOperand(op) ? applyView(op, *view) : std::nullopt;
  if (!view)
    return false;
  int64_t r = y[2] / x[2], plane = x[2] * x[3];
  StridedView channelsFirst{{x[0] * y[1], x[2], r, x[3], r},
                            {r * r * plane, x[3], r * plane, 1, plane}};
  StridedView channelsLast{{x[0] * x[1], r, x[2], r * y[3]},
                           {plane, r * y[3], x[3], 1}};
  StridedView interleaved{{x[0] * x[1], r, x[2], r, y[3]},
                          {plane, r, x[3], 1, r * r}};
  return llvm::is_contained({channelsFirst.coalesce(), channelsLast.coalesce(),
                             interleaved.coalesce()},
                            view->coalesce());
}

std::optional<Layer> matchView(Operation *op,
                               const DenseSet<Operation *> &claimed) {
  if (claimed.contains(op) || op->getNumResults() != 1 ||
      !isF32Tensor(op->getResult(0)))
    return std::nullopt;
  OpOperand *rearranged = getRearranged(op);
  // Minus infinity has no integer.
  bool pads = std::isfinite(getPaddingValue(op).value_or(NAN));
  if (!rearranged && !pads && !isa<tensor::ExtractSliceOp>(op))
    return std::nullopt;
  OpOperand *input = rearranged ? rearranged : &op->getOpOperand(0);
  if (!isF32Tensor(input->get()) || isConstant(input->get()))
    return std::nullopt;
  if (!rearranged)
    return createLayer(pads ? "pad" : "slice", op, input);

  Layer layer = createLayer("reshape", op, input);
  while (OpOperand *use = getOnlyUse(layer.result)) {
    Operation *next = use->getOwner();
    if (getRearranged(next) != use || claimed.contains(next) ||
        next->getBlock() != op->getBlock() || !isF32Tensor(next->getResult(0)))
      break;
    extendLayer(layer, next);
  }
  if (llvm::any_of(layer.ops, llvm::IsaPred<linalg::LinalgOp>))
    layer.kind = isPixelShuffle(layer) ? "pixel_shuffle" : "transpose";
  return layer;
}

void addMovementKinds(KindRegistry &kinds) {
  KindTraits move;
  move.computation = Computation::Move;
  move.annotator = annotateCopy;

  // A concat of a model's results often joins unlike ranges.
  KindTraits concat = move;
  concat.joinsInputs = true;
  concat.worth = Worth::UnlessReadOrReturnedAsFloat;
  cantFail(kinds.add("concat", concat));

  KindTraits view = move;
  view.worth = Worth::IfReadersRoundAlike;
  view.needsIntegerInputs = true;
  cantFail(kinds.add("slice", view));
  cantFail(kinds.add("gather", view));

  KindTraits pad = view;
  pad.pads = true;
  cantFail(kinds.add("pad", pad));

  KindTraits rearrangement = view;
  rearrangement.rearranges = true;
  for (StringRef kind : {"reshape", "transpose", "pixel_shuffle"})
    cantFail(kinds.add(kind, rearrangement));
}

} // namespace mlir::qgraph

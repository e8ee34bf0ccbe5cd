//===- Resampling.cpp - Nearest and bilinear upsampling -------------------===//

#include "Analysis/Gathers.h"
#include "Analysis/OpQueue.h"
#include "Dialect/Common.h"
#include "Layers/Builtin.h"

namespace mlir::qgraph {

/// Batch and channel stay in place, and the two spatial axes change size and
/// keep their order. An index that cannot be evaluated passes only beside a
/// dynamic size.
static bool resamples(Operation *op, tensor::ExtractOp element) {
  ArrayRef<int64_t> from = getShape(element.getTensor()),
                    to = getShape(op->getResult(0));
  if (from.size() != 4 || to.size() != 4 ||
      (from == to && ShapedType::isStaticShape(to)))
    return false;
  auto stays = [&](int64_t axis) {
    return from[axis] == to[axis] &&
           (ShapedType::isDynamic(to[axis]) || keepsAxis(element, axis));
  };
  auto ascends = [&](int64_t axis) {
    std::optional<std::vector<double>> indices = evaluateIndex(element, axis);
    return indices ? llvm::is_sorted(*indices) : ShapedType::isDynamicShape(to);
  };
  return stays(0) && ascends(2) &&
         ((stays(1) && ascends(3)) || (stays(3) && ascends(1)));
}

std::optional<Layer> matchNearest(Operation *op) {
  std::optional<Layer> layer = matchGather(op);
  if (!layer || !resamples(op, getGatheredElements(op).front()))
    return std::nullopt;
  layer->kind = "upsample_nearest2d";
  return layer;
}

/// Adds to `corners`, for each value in the body of `op`, the set of the four
/// reads that it is a weighted sum of. Fails if any other use is made of them.
static bool traceBlend(linalg::LinalgOp op,
                       DenseMap<Value, unsigned> &corners) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    unsigned set = corners.lookup(input->get());
    if (set && !isPointwise(op, input))
      return false;
    corners[op.getMatchingBlockArgument(input)] = set;
  }
  for (Operation &step : op.getBlock()->without_terminator()) {
    auto x = llvm::map_to_vector(step.getOperands(),
                                 [&](Value v) { return corners.lookup(v); });
    if (llvm::all_of(x, [](unsigned set) { return set == 0; }))
      continue;
    bool isLinear = (isa<arith::AddFOp, arith::SubFOp>(step) && x[0] && x[1]) ||
                    (isa<arith::MulFOp>(step) && !(x[0] && x[1])) ||
                    (isa<arith::DivFOp>(step) && !x[1]) ||
                    (isa<arith::SelectOp>(step) && !x[0]);
    if (!isLinear)
      return false;
    for (unsigned set : x)
      corners[step.getResult(0)] |= set;
  }
  unsigned set = corners.lookup(getYielded(op));
  corners[op->getResult(0)] = set;
  return set != 0;
}

std::optional<Layer> matchBilinear(Operation *op) {
  constexpr unsigned kAllCorners = 0b1111;
  SmallVector<tensor::ExtractOp> own = getExtracts(op);
  if (own.empty() || !isF32Tensor(op->getResult(0)) ||
      !isF32Tensor(own.front().getTensor()))
    return std::nullopt;
  Value input = own.front().getTensor();

  Layer layer = createLayer("upsample_bilinear2d", op);
  layer.ops.clear();
  DenseMap<Value, unsigned> corners;
  OpQueue queue(op);
  for (OpOperand &use : input.getUses()) {
    auto element = dyn_cast<tensor::ExtractOp>(use.getOwner());
    Operation *gather = use.getOwner()->getParentOp();
    if (!llvm::is_contained(getExtracts(gather), element) ||
        gather->getBlock() != op->getBlock() ||
        gather->getResultTypes() != op->getResultTypes())
      continue;
    if (layer.operands.size() == 4)
      return std::nullopt;
    corners[element] = 1U << layer.operands.size();
    layer.operands.push_back({&use, OperandRole::Activation, {}});
    queue.push(gather);
  }
  if (layer.operands.size() != 4 || isConstant(input) ||
      !llvm::all_of(layer.operands, [&](const LayerOperand &operand) {
        return resamples(op, cast<tensor::ExtractOp>(operand.edge->getOwner()));
      }))
    return std::nullopt;

  while (Operation *next = queue.pop()) {
    if ((!asElementwise(next) && getExtracts(next).empty()) ||
        next->getResultTypes() != op->getResultTypes() ||
        !traceBlend(cast<linalg::LinalgOp>(next), corners))
      break;
    extendLayer(layer, next);
    if (corners[layer.result] == kAllCorners && queue.empty())
      return layer.ops.front() == op ? std::optional(layer) : std::nullopt;
    queue.pushReaders(layer.result);
  }
  return std::nullopt;
}

void addResamplingKinds(KindRegistry &kinds) {
  KindTraits traits;
  traits.annotator = annotateCopy;
  traits.worth = Worth::UnlessReadAsFloat;
  traits.computation = Computation::Move;
  cantFail(kinds.add("upsample_nearest2d", traits));
  traits.computation = Computation::Interpolation;
  cantFail(kinds.add("upsample_bilinear2d", traits));
}

} // namespace mlir::qgraph

//===- Queries.cpp - Small questions about ops and values -----------------===//

#include "Analysis/Queries.h"
#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "qgraph/Dialect/QGraph.h"

namespace mlir::qgraph {

bool readsElements(OpOperand &use) {
  auto op = dyn_cast<linalg::LinalgOp>(use.getOwner());
  if (!op)
    return !isa<tensor::DimOp>(use.getOwner());
  return op.isDpsInput(&use) || op.payloadUsesValueFromOperand(&use) ||
         !op.getMatchingIndexingMap(&use).isPermutation();
}

OpOperand *getOnlyUse(Value value) {
  OpOperand *only = nullptr;
  for (OpOperand &use : value.getUses())
    if (readsElements(use) && std::exchange(only, &use))
      return nullptr;
  return only;
}

OpOperand *getOperandOf(linalg::LinalgOp op, Value scalar) {
  auto argument = dyn_cast<BlockArgument>(scalar);
  if (!argument || argument.getOwner() != op.getBlock())
    return nullptr;
  return op.getMatchingOpOperand(argument);
}

std::optional<SmallVector<int64_t>> getAxisOfLoop(linalg::LinalgOp op,
                                                  OpOperand *operand) {
  SmallVector<int64_t> axes(op.getNumLoops(), -1);
  for (auto [axis, expr] :
       llvm::enumerate(op.getMatchingIndexingMap(operand).getResults())) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    if (loop && axes[loop.getPosition()] < 0)
      axes[loop.getPosition()] = static_cast<int64_t>(axis);
    else if (expr != 0 || getShape(operand->get())[axis] != 1)
      return std::nullopt;
  }
  return axes;
}

bool isMultiplyAccumulate(Block &body) {
  return body.getNumArguments() == 3 && llvm::hasNItems(body, 3) &&
         linalg::detail::isContractionBody(
             body, [](Operation *product, Operation *sum) {
               return isa<arith::MulFOp>(product) && isa<arith::AddFOp>(sum);
             });
}

std::optional<double> readFill(Value tensor) {
  auto fill = tensor.getDefiningOp<linalg::FillOp>();
  return readUniform(fill ? fill.value() : tensor);
}

bool isZeroInit(Value init) {
  return init.getDefiningOp<tensor::EmptyOp>() || readUniform(init) == 0.0;
}

bool isBias(Value value, ArrayRef<int64_t> channelAxes) {
  return isConstant(value) &&
         getConstantView(value).variesOnlyAlong(channelAxes);
}

bool hasFixedScale(Value value) {
  return isa_and_nonnull<AnnotateOp, DequantizeOp, ReconstructOp>(
      getViewRoot(value).getDefiningOp());
}

bool computesStatistic(Operation *op) {
  auto reduction = dyn_cast_or_null<linalg::LinalgOp>(op);
  return reduction && reduction.getNumDpsInputs() == 1 &&
         reduction.getNumReductionLoops() != 0;
}

bool isStatistic(Value value) {
  constexpr unsigned kMaxOps = 16;
  for (unsigned visited = 0; visited < kMaxOps; ++visited) {
    Operation *op = value.getDefiningOp();
    if (computesStatistic(op))
      return true;
    SmallVector<Value> inputs;
    if (linalg::LinalgOp generic = asElementwise(op))
      inputs = generic.getDpsInputs();
    else if (isReshape(op) || isa_and_nonnull<AnnotateOp>(op))
      inputs = {op->getOperand(0)};
    llvm::erase_if(inputs, isConstant);
    if (inputs.size() != 1)
      break;
    value = inputs.front();
  }
  return false;
}

std::optional<double> getPaddingValue(Operation *op) {
  if (auto insert = dyn_cast_or_null<tensor::InsertSliceOp>(op))
    return readFill(insert.getDest());
  auto pad = dyn_cast_or_null<tensor::PadOp>(op);
  if (!pad || !pad.getConstantPaddingValue())
    return std::nullopt;
  return readUniform(pad.getConstantPaddingValue());
}

/// The one op of the body, if it gives the result from both `a` and `b`.
static Operation *getOnlyStep(linalg::LinalgOp op, Value a, Value b) {
  Operation *step = &op.getBlock()->front();
  if (!llvm::hasNItems(*op.getBlock(), 2) ||
      getYielded(op).getDefiningOp() != step ||
      !llvm::is_contained(step->getOperands(), a) ||
      !llvm::is_contained(step->getOperands(), b))
    return nullptr;
  return step;
}

Operation *getCombiner(linalg::LinalgOp op) {
  ValueRange x = op.getBlock()->getArguments();
  Operation *step = getOnlyStep(op, x.front(), x.back());
  return step && step->getNumOperands() == 2 ? step : nullptr;
}

Operation *matchBinary(Operation *op) {
  linalg::LinalgOp map = asElementwise(op);
  if (!map || map.getNumDpsInputs() != 2 || !getYielded(map).getType().isF32())
    return nullptr;
  ValueRange x = map.getBlock()->getArguments();
  return getOnlyStep(map, x[0], x[1]);
}

bool isOnF32Tensors(Operation *op) {
  return isa_and_nonnull<linalg::LinalgOp>(op) && op->getNumResults() == 1 &&
         llvm::all_of(op->getOperands(), isF32Tensor);
}

} // namespace mlir::qgraph

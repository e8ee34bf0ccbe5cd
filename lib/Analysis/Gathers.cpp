//===- Gathers.cpp - Generics that read tensors by computed indices -------===//

#include "Analysis/Gathers.h"
#include "Analysis/Constants.h"
#include "Analysis/ScalarProgram.h"
#include "Dialect/Common.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "qgraph/Matching.h"

namespace mlir::qgraph {

SmallVector<tensor::ExtractOp> getExtracts(Operation *op) {
  auto generic = dyn_cast_or_null<linalg::GenericOp>(op);
  if (!generic)
    return {};
  SmallVector<tensor::ExtractOp> extracts;
  generic.walk([&](tensor::ExtractOp extract) {
    if (extract.getTensor().getParentRegion()->isProperAncestor(
            &generic.getRegion()))
      extracts.push_back(extract);
  });
  if (extracts.empty() || !isSimpleMap(generic) ||
      !generic.getIndexingMapsArray().back().isIdentity())
    return {};
  return extracts;
}

SmallVector<tensor::ExtractOp> getGatheredElements(Operation *op) {
  SmallVector<tensor::ExtractOp> extracts = getExtracts(op), elements;
  if (extracts.empty())
    return {};
  SmallVector<Operation *> yields = {&op->getRegion(0).front().back()};
  while (!yields.empty()) {
    Operation *source = yields.pop_back_val()->getOperand(0).getDefiningOp();
    if (!source || !source->hasOneUse() || source->getNumResults() != 1)
      return {};
    auto choice = dyn_cast<scf::IfOp>(source);
    if (choice && op->isProperAncestor(choice))
      yields.append({choice.elseYield(), choice.thenYield()});
    else if (llvm::is_contained(extracts, source))
      elements.push_back(cast<tensor::ExtractOp>(source));
    else
      return {};
  }
  return elements;
}

std::optional<std::vector<double>> evaluateIndex(tensor::ExtractOp element,
                                                 int64_t axis) {
  auto op = element->getParentOfType<linalg::LinalgOp>();
  Value index = element.getIndices()[axis];
  std::optional<ScalarProgram> program = ScalarProgram::compile(op, index);
  SmallVector<int64_t> line(getShape(op->getResult(0)));
  if (!program || line.size() != element.getIndices().size())
    return std::nullopt;
  for (auto [loop, size] : llvm::enumerate(line)) {
    if (int64_t(loop) == axis)
      continue;
    if (size != 1 && program->readsLoop(loop))
      return std::nullopt;
    size = 1;
  }
  for (OpOperand *input : op.getDpsInputOperands())
    if (program->readsInput(input->getOperandNumber()) &&
        !viewOverResult(op, input, getConstantView(input->get()))
             .variesOnlyAlong(axis))
      return std::nullopt;
  return evaluateInBody(op, index, line);
}

bool keepsAxis(tensor::ExtractOp element, int64_t axis) {
  if (auto loop = element.getIndices()[axis].getDefiningOp<linalg::IndexOp>())
    return int64_t(loop.getDim()) == axis;
  std::optional<std::vector<double>> indices = evaluateIndex(element, axis);
  return indices && llvm::equal(*indices, llvm::seq(indices->size()));
}

SmallVector<tensor::ExtractOp> getGatheredActivations(Operation *op) {
  SmallVector<tensor::ExtractOp> elements = getGatheredElements(op);
  if (elements.empty() || !isF32Tensor(op->getResult(0)) ||
      isConstant(op->getResult(0)))
    return {};
  return elements;
}

std::optional<unsigned> getCopyingLoop(tensor::ExtractOp element,
                                       int64_t axis) {
  auto gather = dyn_cast<linalg::GenericOp>(element->getParentOp());
  auto index = element.getIndices()[axis].getDefiningOp<linalg::IndexOp>();
  if (!gather || !index || !index->hasOneUse())
    return std::nullopt;
  unsigned loop = index.getDim();
  bool isReadElsewhere = containsOp(gather, [&](Operation *op) {
    auto other = dyn_cast<linalg::IndexOp>(op);
    return other && other != index && other.getDim() == loop;
  });
  for (OpOperand *input : gather.getDpsInputOperands())
    isReadElsewhere |=
        gather.getMatchingIndexingMap(input).isFunctionOfDim(loop);
  if (isReadElsewhere || getShape(gather.getResult(0))[loop] !=
                             getShape(element.getTensor())[axis])
    return std::nullopt;
  return loop;
}

Value cloneIndex(ImplicitLocOpBuilder &b, tensor::ExtractOp element,
                 int64_t axis, ValueRange inputs) {
  Block &body = *element->getBlock();
  Value index = element.getIndices()[axis];
  IRMapping mapping;
  mapping.map(body.getArguments(), inputs);
  for (Operation &step : body.without_terminator()) {
    // The copy may lack the loops that only the other axes follow.
    bool isForOtherAxis = isa<linalg::IndexOp>(step) && step.hasOneUse() &&
                          *step.user_begin() == element &&
                          step.getResult(0) != index;
    if (&step != element && !isForOtherAxis)
      b.clone(step, mapping);
  }
  return arith::IndexCastOp::create(b, b.getI64Type(),
                                    mapping.lookupOrDefault(index));
}

} // namespace mlir::qgraph

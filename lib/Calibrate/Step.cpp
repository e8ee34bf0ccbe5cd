//===- Step.cpp - A part of a function that runs alone --------------------===//

#include "Calibrate/Step.h"
#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "Lowering/Calls/Program.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::qgraph {

Step Step::plan(ArrayRef<Value> wanted, function_ref<bool(Value)> isAtHand) {
  Step step;
  DenseSet<Operation *> taken;
  SetVector<Value> needed(wanted.begin(), wanted.end());
  for (size_t next = 0; next < needed.size(); ++next) {
    Value value = needed[next];
    if (isAtHand(value)) {
      step.inputs.insert(value);
    } else if (Operation *op = value.getDefiningOp(); taken.insert(op).second) {
      step.ops.push_back(op);
      needed.insert_range(op->getOperands());
      getUsedValuesDefinedAbove(op->getRegions(), needed);
    }
  }
  // Upstream's topologicalSort would walk the whole function at each step.
  llvm::sort(step.ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return step;
}

unsigned appendResult(func::FuncOp function, Value value) {
  unsigned index = function.getNumResults();
  (void)function.insertResult(index, value.getType(), nullptr);
  function.front().getTerminator()->insertOperands(index, value);
  return index;
}

OwningOpRef<ModuleOp> Step::outline(func::FuncOp function,
                                    IRMapping &copies) const {
  Location loc = function.getLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  for (Operation &symbol : *function->getBlock())
    if (auto other = dyn_cast<func::FuncOp>(symbol);
        !other || other.isPrivate())
      if (other != function)
        builder.clone(symbol);
  ValueRange arguments = inputs.getArrayRef();
  auto part =
      func::FuncOp::create(builder, loc, function.getName(),
                           builder.getFunctionType(arguments.getTypes(), {}));
  builder.setInsertionPointToStart(part.addEntryBlock());
  copies.map(arguments, part.getArguments());
  for (Operation *op : ops)
    builder.clone(*op, copies);
  func::ReturnOp::create(builder, loc);
  for (Value output : outputs)
    appendResult(part, copies.lookup(output));
  return module;
}

BlockArgument getUpdatedCache(Value value) {
  if (!value.getDefiningOp<tensor::InsertSliceOp>())
    return nullptr;
  for (OpOperand &use : value.getUses())
    if (auto returned = dyn_cast<func::ReturnOp>(use.getOwner()))
      if (auto alias = returned.getParentOp().getResultAttrOfType<IntegerAttr>(
              use.getOperandNumber(), kAliasesAttr))
        return returned.getParentOp().getArgument(
            alias.getValue().getZExtValue());
  return nullptr;
}

bool isWorthKeeping(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  Operation *op = value.getDefiningOp();
  return type && type.getRank() <= QRT_MAX_RANK &&
         getRuntimeType(type.getElementType()) != QRT_NONE &&
         !isa<tensor::EmptyOp, linalg::FillOp, AnnotateOp>(op) &&
         !getViewedOperand(op) && !getUpdatedCache(value) && !isConstant(value);
}

} // namespace mlir::qgraph

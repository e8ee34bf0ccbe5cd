//===- SteppedRun.cpp - Running all samples a layer at a time -------------===//
//
// The kept tensors are only a cache: a step recomputes whatever it lacks, from
// the arguments if need be.
//
//===----------------------------------------------------------------------===//

#include "Calibrate/SteppedRun.h"
#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Layers/Layout.h"
#include "Targets/Program.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::qgraph {

/// The argument of which `value` is the next state, if it replaces only a
/// slice, as in a key-value cache.
static BlockArgument getUpdatedCache(Value value) {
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

/// Whether a value is worth its memory. A matcher must also see the others.
static bool isWorthKeeping(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  Operation *op = value.getDefiningOp();
  return type && type.getRank() <= QRT_MAX_RANK &&
         getRuntimeType(type.getElementType()) != QRT_NONE &&
         !isa<tensor::EmptyOp, linalg::FillOp, AnnotateOp>(op) &&
         !getViewedOperand(op) && !getUpdatedCache(value) && !isConstant(value);
}

FailureOr<SteppedRun> SteppedRun::open(func::FuncOp function,
                                       const Sampling &sampling) {
  FailureOr<ChosenSamples> chosen = ChosenSamples::open(function, sampling);
  SteppedRun run(function, sampling.threads);
  auto keep = [&](const Sample &sample) {
    run.samples.push_back(sample.description);
    for (auto [argument, tensor] :
         llvm::zip_equal(function.getArguments(), sample.tensors))
      run.kept[argument].push_back(copyTensor(tensor));
    return llvm::Error::success();
  };
  if (failed(chosen) || failed(chosen->forEach(keep)))
    return failure();
  return run;
}

bool SteppedRun::isReadLater(Value value) const {
  SetVector<Value> values;
  values.insert(value);
  for (size_t next = 0; next < values.size(); ++next) {
    for (Operation *nested : values[next].getUsers()) {
      Operation *user = value.getParentBlock()->findAncestorOpInBlock(*nested);
      if (user->getNumResults() != 0 && !done.contains(user))
        return true;
      for (Value result : user->getResults())
        if (!isWorthKeeping(result))
          values.insert(result);
    }
  }
  return false;
}

SteppedRun::Step SteppedRun::planStep(Value wanted) {
  Step step;
  SetVector<Value> needed;
  needed.insert(wanted);
  for (size_t next = 0; next < needed.size(); ++next) {
    Value value = needed[next];
    if (kept.contains(value)) {
      step.inputs.insert(value);
    } else if (Operation *op = value.getDefiningOp(); step.ops.insert(op)) {
      needed.insert_range(op->getOperands());
      getUsedValuesDefinedAbove(op->getRegions(), needed);
    }
  }
  // Upstream's topologicalSort would walk the whole function at each step.
  auto ops = step.ops.takeVector();
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  step.ops.insert_range(ops);
  done.insert_range(step.ops);
  for (Operation *op : step.ops)
    for (Value result : op->getResults())
      if (!kept.contains(result) && isWorthKeeping(result) &&
          isReadLater(result))
        step.outputs.push_back(result);
  return step;
}

/// A function of the step's inputs that returns its outputs, then the caches
/// that it updates in place, then the operand.
OwningOpRef<ModuleOp> SteppedRun::outline(const Step &step,
                                          const LayerOperand &operand) {
  Location loc = function.getLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  for (Operation &symbol : *function->getBlock())
    if (auto other = dyn_cast<func::FuncOp>(symbol);
        !other || other.isPrivate())
      if (other != function)
        builder.clone(symbol);
  ValueRange inputs = step.inputs.getArrayRef();
  auto part =
      func::FuncOp::create(builder, loc, function.getName(),
                           builder.getFunctionType(inputs.getTypes(), {}));
  builder.setInsertionPointToStart(part.addEntryBlock());
  IRMapping mapping;
  mapping.map(inputs, part.getArguments());
  for (Operation *op : step.ops)
    builder.clone(*op, mapping);
  auto results = llvm::map_to_vector(
      step.outputs, [&](Value value) { return mapping.lookup(value); });
  SmallVector<int64_t> aliases;
  for (Value result : function.front().getTerminator()->getOperands()) {
    const auto *cache = llvm::find(step.inputs, getUpdatedCache(result));
    if (cache == step.inputs.end() || !mapping.contains(result) ||
        llvm::is_contained(aliases, cache - step.inputs.begin()))
      continue;
    aliases.push_back(cache - step.inputs.begin());
    results.push_back(mapping.lookup(result));
  }
  results.push_back(
      toCanonical(builder, mapping.lookup(operand.get()), operand.layout));
  func::ReturnOp::create(builder, loc, results);
  part.setType(builder.getFunctionType(inputs.getTypes(),
                                       ValueRange(results).getTypes()));
  for (auto [index, input] : llvm::enumerate(aliases))
    part.setResultAttr(step.outputs.size() + index, kAliasesAttr,
                       builder.getI64IntegerAttr(input));
  return module;
}

LogicalResult SteppedRun::compute(const LayerOperand &operand,
                                  function_ref<void(const Seen &)> see) {
  Step step = planStep(operand.get());
  ExecutableOptions options;
  options.entry = function.getName();
  options.threads = threads;
  auto part = Executable::compile(outline(step, operand), options);
  if (failed(part))
    return failure();
  auto isSpent = [&](Value value) {
    return isa<OpResult>(value) && !isReadLater(value);
  };
  SmallVector<Value> spent = llvm::filter_to_vector(kept.keys(), isSpent);
  for (auto [index, description] : llvm::enumerate(samples)) {
    SmallVector<HostTensor> inputs;
    for (Value input : step.inputs)
      inputs.push_back(kept[input][index]);
    llvm::Expected<SmallVector<HostTensor>> results = (*part)->run(inputs);
    if (!results)
      return emitError(function.getLoc())
             << description << ": " << llvm::toString(results.takeError());
    const HostTensor &seen = results->back();
    see({seen.shape,
         {static_cast<const float *>(seen.data),
          size_t(getNumElements(seen.shape))}});
    for (auto [value, tensor] : llvm::zip_first(step.outputs, *results))
      kept[value].push_back(copyTensor(tensor));
    for (Value value : spent)
      kept[value][index] = {};
  }
  kept.remove_if([&](const auto &entry) {
    return llvm::is_contained(spent, entry.first);
  });
  return success();
}

} // namespace mlir::qgraph

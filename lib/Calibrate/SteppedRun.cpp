//===- SteppedRun.cpp - Running all samples a layer at a time -------------===//
//
// The kept tensors are only a cache: a step recomputes whatever it lacks, from
// the arguments if need be.
//
//===----------------------------------------------------------------------===//

#include "Calibrate/SteppedRun.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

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

Step SteppedRun::planStep(Value wanted) {
  Step step =
      Step::plan(wanted, [&](Value value) { return kept.contains(value); });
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
  IRMapping copies;
  OwningOpRef<ModuleOp> module = step.outline(function, copies);
  auto part = module->lookupSymbol<func::FuncOp>(function.getName());
  OpBuilder builder(part.front().getTerminator());
  DenseSet<Value> updated;
  for (Value result : function.front().getTerminator()->getOperands()) {
    const auto *cache = llvm::find(step.inputs, getUpdatedCache(result));
    if (cache != step.inputs.end() && copies.contains(result) &&
        updated.insert(*cache).second)
      part.setResultAttr(
          appendResult(part, copies.lookup(result)), kAliasesAttr,
          builder.getI64IntegerAttr(cache - step.inputs.begin()));
  }
  appendResult(
      part, toCanonical(builder, copies.lookup(operand.get()), operand.layout));
  return module;
}

LogicalResult
SteppedRun::compute(const LayerOperand &operand,
                    function_ref<void(const WatchedTensor &)> see) {
  Step step = planStep(operand.get());
  WatchedProgram part;
  if (failed(part.compile(outline(step, operand), function.getName(), threads)))
    return failure();
  auto isSpent = [&](Value value) {
    return isa<OpResult>(value) && !isReadLater(value);
  };
  SmallVector<Value> spent = llvm::filter_to_vector(kept.keys(), isSpent);
  for (auto [index, description] : llvm::enumerate(samples)) {
    SmallVector<HostTensor> inputs;
    for (Value input : step.inputs)
      inputs.push_back(kept[input][index]);
    llvm::Expected<SmallVector<HostTensor>> results = part.run(inputs);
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

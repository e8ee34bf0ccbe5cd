//===- Check.cpp - Evaluating a result on its own samples -----------------===//

#include "Analysis/Constants.h"
#include "Quantize/Search/Trials.h"

namespace mlir::qgraph {

FailureOr<ValidationSet> openCheck(ModuleOp module, const Pipeline &pipeline) {
  constexpr size_t kEnoughSamples = 16, kMostSamples = 1024;
  constexpr size_t kMostBytes = size_t{256} << 20;
  FailureOr<func::FuncOp> function =
      findSampledFunction(module, pipeline.options.entry);
  if (failed(function))
    return failure();
  FailureOr<ValidationSet> validation = ValidationSet::open(
      *function, pipeline.getSampling().limitTo(kEnoughSamples), kMostSamples,
      kMostBytes);
  if (succeeded(validation))
    validation->getMetrics().enableVariations();
  return validation;
}

/// Such weights only stand in for real ones, as in a test of the IR.
static bool hasSplatWeights(func::FuncOp function) {
  bool found = false;
  for (const Layer &layer : findLayers(function)) {
    const LayerOperand *weight = layer.find(OperandRole::Weight);
    if (!weight)
      continue;
    if (!readUniform(weight->get()))
      return false;
    found = true;
  }
  return found;
}

/// Else says why that cannot be done.
static std::string evaluateIfPossible(Trials &trials, Trial &trial) {
  ValidationSet &validation = trials.getValidationSet();
  if (trials.getTunableLayers().empty())
    return "no layer was rounded";
  if (trials.getFunction().getNumResults() == 0)
    return "it has no result";
  if (validation.getSamples().size() == 1)
    return "a single sample cannot show how the result fares on others";
  if (hasSplatWeights(trials.getSource()))
    return "its weights are splats";
  // Another compiler's scheme may build ops that only its own target runs.
  HeldErrors errors(trials.getLoc().getContext());
  if (failed(validation.complete()))
    return errors.getFirst();
  if (!validation.ignoreConstantOutputs())
    return validation.findUndefinedResult()
               ? "the float model computes only NaN or infinity"
               : "its outputs are the same for every sample, so the samples "
                 "may be too";
  return failed(trials.evaluate(trial)) ? errors.getFirst() : "";
}

void remarkNotChecked(Location loc, StringRef reason) {
  emitRemark(loc) << "not checked: " << reason;
}

bool evaluateOrAccept(Trials &trials, Trial &trial) {
  std::string reason = evaluateIfPossible(trials, trial);
  if (reason.empty())
    return true;
  trials.accept(trial);
  remarkNotChecked(trials.getLoc(), reason);
  return false;
}

} // namespace mlir::qgraph

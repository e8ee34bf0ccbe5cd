//===- AlgorithmChoice.cpp - Which algorithms --quantize runs -------------===//

#include "Annotate/Sites.h"
#include "Annotate/Suggestion.h"
#include "Dialect/Common.h"
#include "Evaluate/Work.h"
#include "Layers/Validity.h"
#include "Numerics/NumberFormat.h"
#include "Quantize/Pipeline.h"
#include "qgraph/Kind.h"
#include "qgraph/Weights.h"

namespace mlir::qgraph {

using AlgorithmList = SmallVector<const Algorithm *>;

static FailureOr<AlgorithmList> parseAlgorithms(ArrayRef<StringRef> names,
                                                Location loc) {
  const auto &registry = getRegistry<AlgorithmRegistry>(loc.getContext());
  SetVector<const Algorithm *> listed;
  for (StringRef name : names) {
    name = name.trim();
    if (const Algorithm *algorithm = registry.lookup(name)) {
      listed.insert(algorithm);
    } else if (name.equals_insensitive("none")) {
      if (names.size() > 1)
        return emitError(loc) << "expected none or algorithms, but not both";
    } else if (!name.empty()) {
      auto known =
          llvm::map_to_vector(registry.getAll(), std::mem_fn(&Algorithm::name));
      return emitError(loc)
             << "unknown algorithm '" << name << "'; expected none, or any of "
             << llvm::join(known, ", ") << suggest(name, known);
    }
  }
  return AlgorithmList(listed.getArrayRef());
}

static FailureOr<ModelSummary> summarizeModel(ModuleOp module,
                                              const Quantizer &quantizer) {
  FailureOr<std::vector<Layer>> layers = findValidLayers(module);
  if (failed(layers))
    return failure();
  FailureOr<PlannedLayers> planned = quantizer.plan(module, *layers);
  if (failed(planned))
    return failure();
  const auto &schemes = getRegistry<SchemeRegistry>(module.getContext());
  ModelSummary summary{module, schemes.normalize(quantizer.getScheme())};
  Work work;
  for (const Layer &layer : *layers) {
    if (isConvolution(layer))
      summary.convolutionOperations += work.countOperations(layer);
    if (isLinear(layer))
      summary.linearOperations += work.countOperations(layer);
    SpecAttr weight = planned->lookup(layer.name).config.weight;
    if (!weight || !isMatrixLayer(layer))
      continue;
    summary.hasPackedWeights |= hasGroups(weight);
    summary.hasUnpackedWeights |= !hasGroups(weight);
    summary.hasLowBitWeights |= NumberFormat::get(weight).isLowBit();
  }
  return summary;
}

bool holdsQuantization(ModuleOp module) {
  return containsOp(module, [](Operation *op) {
    return isa_and_nonnull<QGraphDialect>(op->getDialect());
  });
}

static FailureOr<AlgorithmList> chooseDefaults(ModuleOp module,
                                               const QuantizeOptions &options,
                                               const Quantizer &quantizer) {
  AlgorithmList chosen;
  // Statistics files and training have measured the model as it is, and what is
  // rounded already must not change.
  if (options.calibration.empty() || usesStatistics(options) ||
      quantizer.getOptions().qat || holdsQuantization(module))
    return chosen;
  FailureOr<ModelSummary> summary = summarizeModel(module, quantizer);
  if (failed(summary))
    return failure();
  const Target *target = quantizer.getTarget();
  for (const Algorithm &algorithm :
       getRegistry<AlgorithmRegistry>(module.getContext()).getAll()) {
    if (!algorithm.isDefault || !algorithm.isDefault(*summary))
      continue;
    std::optional<std::string> reason;
    if (target && algorithm.whyUnsuited)
      reason = algorithm.whyUnsuited(*target, *summary);
    if (reason)
      emitRemark(module.getLoc())
          << "the default algorithm '" << algorithm.name
          << "' is left out for target '" << options.target << "': " << *reason;
    else
      chosen.push_back(&algorithm);
  }
  return chosen;
}

FailureOr<AlgorithmList> chooseAlgorithms(ModuleOp module,
                                          const QuantizeOptions &options,
                                          const Recipe &recipe,
                                          const Quantizer &quantizer) {
  if (const RecipeEntry *listed = recipe.top.find("algorithms")) {
    if (!options.algorithms.empty())
      emitWarning(listed->location)
          << "these algorithms replace those of the option";
    return parseAlgorithms(listed->getItems(), listed->location);
  }
  if (options.algorithms.empty())
    return chooseDefaults(module, options, quantizer);
  return parseAlgorithms(llvm::to_vector_of<StringRef>(options.algorithms),
                         module.getLoc());
}

AlgorithmList orderAlgorithms(MLIRContext *context,
                              ArrayRef<const Algorithm *> chosen) {
  const auto &registry = getRegistry<AlgorithmRegistry>(context);
  AlgorithmList ordered;
  for (const Algorithm *algorithm : chosen)
    if (algorithm->stage == Algorithm::Stage::AfterPrepare)
      ordered.push_back(algorithm);
  for (const Algorithm &algorithm : registry.getAll())
    if (algorithm.stage != Algorithm::Stage::AfterPrepare &&
        llvm::is_contained(chosen, &algorithm))
      ordered.push_back(&algorithm);
  for (const Algorithm *algorithm : chosen)
    llvm::erase(ordered, registry.lookup(algorithm->replaces));
  return ordered;
}

} // namespace mlir::qgraph

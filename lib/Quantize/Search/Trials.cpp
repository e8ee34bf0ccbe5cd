//===- Trials.cpp - Building and evaluating mixes of schemes --------------===//

#include "Quantize/Search/Trials.h"
#include "Annotate/Annotations.h"
#include "Simplify/Simplify.h"

namespace mlir::qgraph {

Trials::Trials(Pipeline &pipeline, ValidationSet samples)
    : module(samples.getFunction()->getParentOfType<ModuleOp>()),
      entry(samples.getFunction().getName()), pipeline(pipeline),
      validation(std::move(samples)), ownRules(pipeline.recipe.rules.size()) {
  pipeline.onResults = [this](const Sample &sample,
                              ArrayRef<HostTensor> results) {
    validation.addReference(sample, results);
  };
}

LogicalResult Trials::rescale() {
  rescaled = module.clone();
  if (failed(pipeline.rescale(*rescaled)))
    return failure();
  rescaledWeights = pipeline.scratch;
  bare = rescaled->clone();
  dropAnnotations(*bare);
  layers = findLayers(*bare);
  work = Work(getFunction(), layers, validation.getSamples().front().tensors);
  return success();
}

void Trials::setTunableLayers(Roundings roundings) {
  // What the model came with stands, whoever placed it.
  if (holdsQuantization(*rescaled))
    for (const Layer &layer : findLayers(*rescaled))
      if (isAnnotated(layer))
        roundings[layer.name].scheme.clear();
  tunables = findTunableLayers(getFunction(), layers, roundings);
  hasTunableLayers = true;
}

OwningOpRef<ModuleOp> Trials::annotate(ArrayRef<WidenedLayer> given) {
  HeldWarnings repeatedLater(module.getContext());
  setRules(given);
  OwningOpRef<ModuleOp> annotated = rescaled->clone();
  if (failed(pipeline.annotate(*annotated)))
    return nullptr;
  Roundings roundings;
  collectRoundings(*annotated, roundings);
  for (const WidenedLayer &each : given)
    roundings[each.layer->name].scheme = each.scheme;
  setTunableLayers(std::move(roundings));
  return annotated;
}

void Trials::setRules(ArrayRef<WidenedLayer> widened) {
  std::vector<RecipeSection> &rules = pipeline.recipe.rules;
  rules.erase(rules.begin() + ptrdiff_t(ownRules), rules.end());
  for (const WidenedLayer &each : widened)
    if (each.groupBits.empty())
      pipeline.widen(*each.layer, "scheme", each.scheme);
    else
      pipeline.widen(*each.layer, "group-bits", each.groupBits);
}

std::unique_ptr<Trial> Trials::build(std::vector<WidenedLayer> widened) {
  auto trial = std::make_unique<Trial>();
  trial->widened = std::move(widened);
  setRules(trial->widened);
  trial->module = rescaled->clone();
  pipeline.scratch = {};
  pipeline.scratch.protect(*rescaled);
  Roundings roundings;
  std::optional<HeldWarnings> held(std::in_place, module.getContext());
  LogicalResult result =
      pipeline.round(*trial->module, hasTunableLayers ? nullptr : &roundings);
  trial->warnings = held->take();
  held.reset();
  trial->weights = std::exchange(pipeline.scratch, {});
  if (failed(result)) {
    emitWarnings(trial->warnings);
    return nullptr;
  }
  if (!hasTunableLayers)
    setTunableLayers(std::move(roundings));
  return trial;
}

LogicalResult Trials::evaluate(Trial &trial) {
  if (failed(validation.complete()))
    return failure();
  FailureOr<Evaluation> evaluation = validation.evaluate(*trial.module);
  if (failed(evaluation))
    return failure();
  trial.evaluation = std::move(*evaluation);
  for (const OutputEvaluation &output : trial.evaluation.outputs)
    SEARCH_LOG() << "with " << trial.widened.size() << " widened layer(s), '"
                 << output.name << "' has a loss of " << output.loss << ": "
                 << output.sums.describe(output.kind);
  return success();
}

std::unique_ptr<Trial> Trials::run(std::vector<WidenedLayer> widened) {
  std::unique_ptr<Trial> trial = build(std::move(widened));
  return trial && succeeded(evaluate(*trial)) ? std::move(trial) : nullptr;
}

FailureOr<std::vector<Sensitivity>> Trials::probe(ArrayRef<TunableLayer> probed,
                                                  const Evaluation *evaluation,
                                                  double negligible) {
  ArrayRef<Sample> evaluated = validation.getSamples();
  auto order = llvm::to_vector(llvm::seq(evaluated.size()));
  if (evaluation)
    llvm::sort(order, [&](size_t a, size_t b) {
      ArrayRef<double> losses = evaluation->lossBySample;
      return std::pair(-losses[a], a) < std::pair(-losses[b], b);
    });
  auto samples =
      llvm::map_to_vector<0>(ArrayRef(order).take_front(countProbeSamples(
                                 layers, work, validation.countOffered())),
                             [&](size_t index) { return evaluated[index]; });
  return measureSensitivities({getFunction(), probed, work,
                               validation.getMetrics(),
                               pipeline.options.threads, negligible},
                              samples);
}

void Trials::accept(Trial &trial) {
  SEARCH_LOG() << "accepting the mix with " << trial.widened.size()
               << " widened layer(s)";
  emitWarnings(trial.warnings);
  setRules(trial.widened);
  module.getBodyRegion().takeBody(trial.module->getBodyRegion());
  module->setAttrs(trial.module->getOperation()->getAttrDictionary());
  trial.weights = {};
  rescaledWeights.sweep(module);
}

} // namespace mlir::qgraph

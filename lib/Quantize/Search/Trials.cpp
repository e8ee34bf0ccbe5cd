//===- Trials.cpp - Building and judging mixes of schemes -----------------===//

#include "Quantize/Search/Trials.h"
#include "Annotate/Annotations.h"
#include "Simplify/ScratchConstants.h"
#include "Simplify/Simplify.h"

namespace mlir::qgraph {

Trials::Trials(func::FuncOp function, Pipeline &pipeline, Judge judge)
    : module(function->getParentOfType<ModuleOp>()), entry(function.getName()),
      pipeline(pipeline), referee(std::move(judge)),
      ownRules(pipeline.recipe.rules.size()) {
  pipeline.witness = [this](const Sample &sample,
                            ArrayRef<HostTensor> results) {
    referee.witness(sample, results);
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
  work = Work(getFunction(), layers, referee.getSamples().front().tensors);
  return success();
}

void Trials::setSwitches(Roundings roundings) {
  // What the model came with stands, whoever placed it.
  if (holdsQuantization(*rescaled))
    for (const Layer &layer : findLayers(*rescaled))
      if (isAnnotated(layer))
        roundings[layer.name].scheme.clear();
  switches = createSwitches(getFunction(), layers, roundings);
  hasSwitches = true;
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
  setSwitches(std::move(roundings));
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
      pipeline.round(*trial->module, hasSwitches ? nullptr : &roundings);
  trial->warnings = held->take();
  held.reset();
  trial->weights = std::exchange(pipeline.scratch, {});
  if (failed(result)) {
    emitWarnings(trial->warnings);
    return nullptr;
  }
  if (!hasSwitches)
    setSwitches(std::move(roundings));
  return trial;
}

LogicalResult Trials::judge(Trial &trial) {
  if (failed(referee.complete()))
    return failure();
  FailureOr<Verdict> verdict = referee.judge(*trial.module);
  if (succeeded(verdict))
    trial.verdict = std::move(*verdict);
  return verdict;
}

std::unique_ptr<Trial> Trials::run(std::vector<WidenedLayer> widened) {
  std::unique_ptr<Trial> trial = build(std::move(widened));
  return trial && succeeded(judge(*trial)) ? std::move(trial) : nullptr;
}

FailureOr<std::vector<Sensitivity>> Trials::probe(ArrayRef<Switch> probed,
                                                  const Verdict *verdict,
                                                  double negligible) {
  ArrayRef<Sample> judged = referee.getSamples();
  auto order = llvm::to_vector(llvm::seq(judged.size()));
  if (verdict)
    llvm::sort(order, [&](size_t a, size_t b) {
      return std::pair(verdict->blame[b], a) < std::pair(verdict->blame[a], b);
    });
  auto samples =
      llvm::map_to_vector<0>(ArrayRef(order).take_front(countProbeSamples(
                                 layers, work, referee.countOffered())),
                             [&](size_t index) { return judged[index]; });
  return measureSensitivities({getFunction(), probed, work,
                               referee.getYardstick(), pipeline.options.threads,
                               negligible},
                              samples);
}

void Trials::accept(Trial &trial) {
  emitWarnings(trial.warnings);
  setRules(trial.widened);
  if (pipeline.hasWidenedLayers())
    renameNewConstants(*trial.module, module);
  module.getBodyRegion().takeBody(trial.module->getBodyRegion());
  module->setAttrs(trial.module->getOperation()->getAttrDictionary());
  trial.weights = {};
  rescaledWeights.sweep(module);
}

} // namespace mlir::qgraph

//===- Pipeline.cpp - The steps of --quantize after stage 0 ---------------===//

#include "Quantize/Pipeline.h"
#include "Algorithms/Algorithms.h"
#include "Annotate/Sites.h"
#include "Convert/Convert.h"
#include "Dialect/Common.h"
#include "Simplify/Simplify.h"
#include "Support/HeldWarnings.h"

namespace mlir::qgraph {

FailureOr<Pipeline> Pipeline::create(ModuleOp module,
                                     const QuantizeOptions &options,
                                     const Recipe &recipe) {
  Pipeline pipeline(options, recipe);
  pipeline.scratch.protect(module);
  if (const RecipeEntry *entry = recipe.top.find("hold-out"))
    if (StringRef(entry->value).getAsInteger(10, pipeline.options.holdOut))
      return emitError(entry->location)
             << "expected a whole number for 'hold-out', but got '"
             << entry->value << "'";
  for (const RecipeSection &rule : recipe.rules)
    if (bool widened = false; failed(readFlag(rule, "widened", widened)))
      return failure();
  // Either place may turn the repair off.
  bool repairs = true;
  if (failed(readFlag(recipe.top, "repair", repairs)))
    return failure();
  pipeline.options.repair &= repairs;
  FailureOr<Quantizer> quantizer = createQuantizer(
      module, getAnnotateOptions(options), pipeline.getOwnRecipe());
  if (failed(quantizer))
    return failure();
  pipeline.ownQuantizer = *quantizer;
  if (const SchemeOptions &own = quantizer->getOptions();
      !own.observer.empty() || own.qat)
    pipeline.observations.spareObserver =
        own.observer.empty() ? "moving_average" : own.observer;
  auto chosen = chooseAlgorithms(module, options, recipe, *quantizer);
  if (failed(chosen))
    return failure();
  pipeline.algorithms = orderAlgorithms(module.getContext(), *chosen);
  pipeline.wantsPlainRounding =
      chosen->empty() &&
      (recipe.top.find("algorithms") || !options.algorithms.empty());
  return pipeline;
}

Sampling Pipeline::getSampling() const {
  Sampling sampling{options.calibration, options.entry, options.threads,
                    options.holdOut};
  sampling.onResults = onResults;
  return sampling;
}

static bool isWidened(const RecipeSection &rule) {
  bool widened = false;
  return succeeded(readFlag(rule, "widened", widened)) && widened;
}

size_t Pipeline::countWidenedLayers() const {
  return llvm::count_if(recipe.rules, isWidened);
}

void Pipeline::widen(const Layer &layer, StringRef key, StringRef value) {
  RecipeSection &rule =
      recipe.rules.emplace_back(RecipeSection{{}, layer.anchor->getLoc()});
  rule.add("name", getGlobOf(layer.name));
  rule.add(key, value);
  rule.add("widened", "true");
}

Recipe Pipeline::getOwnRecipe() const {
  Recipe own = recipe;
  llvm::erase_if(own.rules, isWidened);
  return own;
}

Pipeline Pipeline::forFunction(ModuleOp module, StringRef entry,
                               std::vector<std::string> skipped) const {
  llvm::StringSet<> skippedLayers;
  for (const Layer &layer : findLayers(module))
    if (auto function = layer.anchor->getParentOfType<func::FuncOp>();
        function && llvm::is_contained(skipped, function.getName()))
      skippedLayers.insert(getGlobOf(layer.name));
  Pipeline part = *this;
  llvm::erase_if(part.recipe.rules, [&](const RecipeSection &rule) {
    const RecipeEntry *name = rule.find("name");
    return name && isWidened(rule) && skippedLayers.contains(name->value);
  });
  part.options.entry = entry.str();
  for (StringRef function : skipped)
    part.ownQuantizer.skipFunction(function);
  part.skippedFunctions = std::move(skipped);
  part.scratch.protect(module);
  return part;
}

void Pipeline::adoptChoices(ArrayRef<Pipeline> parts) {
  recipe = getOwnRecipe();
  for (const Pipeline &part : parts) {
    llvm::copy_if(part.recipe.rules, std::back_inserter(recipe.rules),
                  isWidened);
    mixCount += part.mixCount;
    options.repair &= part.options.repair;
    options.holdOut = std::max(options.holdOut, part.options.holdOut);
  }
}

Recipe Pipeline::getWholeRecipe() const {
  Recipe whole = recipe;
  RecipeSection &top = whole.top;
  const auto &schemes = getRegistry<SchemeRegistry>(top.location.getContext());
  top.add("scheme", schemes.normalize(options.scheme));
  if (!options.perChannel)
    top.add("granularity", "tensor");
  if (options.groupSize != 0)
    top.add("group-size", Twine(options.groupSize));
  if (!options.observer.empty())
    top.add("observer", options.observer);
  if (options.qat)
    top.add("qat", "true");
  if (!options.kvCache.empty())
    top.add("kv-cache", options.kvCache);
  // Listing none would also turn the repair off, which only the user may ask.
  if (!algorithms.empty() || wantsPlainRounding)
    top.add(
        "algorithms",
        llvm::join(llvm::map_range(algorithms, std::mem_fn(&Algorithm::name)),
                   ", "));
  llvm::erase_if(top.entries, [](const RecipeEntry &entry) {
    return entry.key == "hold-out" || entry.key == "repair";
  });
  if (options.holdOut != 0)
    top.add("hold-out", Twine(options.holdOut));
  if (!options.repair)
    top.add("repair", "false");
  return whole;
}

LogicalResult Pipeline::runAlgorithms(ModuleOp module, Algorithm::Stage stage,
                                      bool invalidating) {
  for (const Algorithm *algorithm : algorithms) {
    if (algorithm->stage != stage ||
        algorithm->invalidatesStatistics != invalidating)
      continue;
    if (invalidating) {
      // Later runs are on other weights, which differ for each mix of schemes.
      onResults = nullptr;
      observations.observers.clear();
      algorithmStatistics.clear();
    }
    if (failed(runAlgorithm(*algorithm, module, ownQuantizer, getSampling(),
                            algorithmStatistics[algorithm])))
      return failure();
    // The others may run on a copy, whose original still needs its weights.
    if (invalidating || stage == Algorithm::Stage::AfterPrepare)
      scratch.sweep(module);
  }
  return success();
}

LogicalResult Pipeline::annotate(ModuleOp module, const Recipe &rules) {
  QuantAnnotateOptions annotateOptions = getAnnotateOptions(options);
  FailureOr<Quantizer> quantizer =
      createQuantizer(module, annotateOptions, rules);
  if (succeeded(quantizer))
    for (StringRef function : skippedFunctions)
      quantizer->skipFunction(function);
  if (failed(qgraph::annotate(module, annotateOptions, std::move(quantizer))))
    return failure();
  return runAlgorithms(module, Algorithm::Stage::AfterAnnotate);
}

/// The samples are for one function. Another one with static sites cannot be
/// converted, since they have no range, so it loses its annotations.
static void keepUncalibratedFloat(ModuleOp module) {
  SetVector<Operation *> functions;
  Sites sites = resolveSites(module).value_or(Sites());
  for (const SharingGroup &group : sites.groups)
    for (AnnotateOp op : group.members)
      if (!op.getRange() && needsCalibration(op, group))
        functions.insert(op->getParentOfType<func::FuncOp>());
  for (Operation *function : functions) {
    emitWarning(function->getLoc())
        << "function " << SymbolTable::getSymbolName(function)
        << " stays float, since the samples are for another; quantize the "
           "result again with entry= to add it";
    dropAnnotations(function);
    auto floats = cast<func::FuncOp>(function);
    for (unsigned index : llvm::seq(floats.getNumArguments()))
      if (floats.getArgAttrOfType<UnitAttr>(index, kQuantizedAttr))
        floats.removeArgAttr(index, kQuantizedAttr);
    for (unsigned index : llvm::seq(floats.getNumResults()))
      if (floats.getResultAttrOfType<UnitAttr>(index, kQuantizedAttr))
        floats.removeResultAttr(
            index, StringAttr::get(module.getContext(), kQuantizedAttr));
  }
}

/// A layer that was widened to 16 bits has codes to spare, so the range of its
/// input is stretched to hold values that the samples did not show.
static void addHeadroom(ModuleOp module, const Recipe &recipe) {
  llvm::StringSet<> widened;
  for (const RecipeSection &rule : recipe.rules)
    if (const RecipeEntry *name = rule.find("name"); name && isWidened(rule))
      widened.insert(name->value);
  if (widened.empty())
    return;
  DenseSet<Operation *> done;
  for (const Layer &layer : findLayers(module)) {
    auto site = layer.operands.empty()
                    ? nullptr
                    : layer.operands.front().get().getDefiningOp<AnnotateOp>();
    if (site && !hasManualRange(site) &&
        widened.contains(getGlobOf(layer.name)) && done.insert(site).second)
      site.setRangeAttr(withHeadroom(site.getRangeAttr(), site.getSpec()));
  }
}

LogicalResult Pipeline::calibrate(ModuleOp module) {
  hasCalibrated = true;
  if (failed(runAlgorithms(module, Algorithm::Stage::AfterAnnotate,
                           /*invalidating=*/true)) ||
      failed(qgraph::calibrate(module, getSampling(),
                               {options.statistics, options.saveStatistics},
                               &observations)))
    return failure();
  keepUncalibratedFloat(module);
  addHeadroom(module, recipe);
  return runAlgorithms(module, Algorithm::Stage::AfterCalibrate);
}

LogicalResult Pipeline::round(ModuleOp module, Roundings *roundings) {
  ++mixCount;
  // A search measures the model without its widened layers first, and reuses
  // that. Its recipe gives the same bits only if it does so too.
  if (!hasCalibrated && countWidenedLayers() != 0 && !invalidatesStatistics()) {
    HeldWarnings repeatedLater(module.getContext());
    OwningOpRef<ModuleOp> copy = module.clone();
    if (failed(annotate(*copy, getOwnRecipe())) || failed(calibrate(*copy)))
      return failure();
  }
  if (failed(annotate(module)))
    return failure();
  // An algorithm that packs a weight removes its annotation, so the specs are
  // noted now, and again once stage 2 has added the ranges.
  if (roundings && invalidatesStatistics())
    collectRoundings(module, *roundings);
  if (failed(calibrate(module)))
    return failure();
  if (roundings)
    collectRoundings(module, *roundings);
  scratch.sweep(module);
  if (failed(convert(module)))
    return failure();
  scratch.sweep(module);
  return success();
}

} // namespace mlir::qgraph

//===- Pipeline.cpp - The steps of --quantize after stage 0 ---------------===//

#include "Quantize/Pipeline.h"
#include "Annotate/Sites.h"
#include "Calibrate/ManualRange.h"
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
  FailureOr<Quantizer> quantizer = pipeline.createOwnQuantizer(module);
  if (failed(quantizer))
    return failure();
  if (const SchemeOptions &own = quantizer->getOptions();
      !own.observer.empty() || own.qat)
    pipeline.observations.spareObserver =
        own.observer.empty() ? "moving_average" : own.observer;
  const RecipeEntry *listed = recipe.top.find("algorithms");
  if (listed && !options.algorithms.empty())
    emitWarning(listed->location)
        << "these algorithms replace those of the option";
  FailureOr<SmallVector<Algorithm>> algorithms =
      listed ? parseAlgorithms(listed->getItems(), listed->location)
      : options.algorithms.empty()
          ? chooseAlgorithms(module, options, *quantizer)
          : parseAlgorithms(llvm::to_vector_of<StringRef>(options.algorithms),
                            module.getLoc());
  if (failed(algorithms))
    return failure();
  pipeline.algorithms = *algorithms;
  pipeline.isPlain =
      algorithms->empty() && (listed || !options.algorithms.empty());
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

bool Pipeline::hasWidenedLayers() const {
  return llvm::any_of(recipe.rules, isWidened);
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

FailureOr<Quantizer> Pipeline::createOwnQuantizer(ModuleOp module) const {
  return createQuantizer(module, getOwnRecipe());
}

FailureOr<Quantizer> Pipeline::createQuantizer(ModuleOp module,
                                               const Recipe &rules) const {
  FailureOr<Quantizer> quantizer =
      qgraph::createQuantizer(module, getAnnotateOptions(), rules);
  if (succeeded(quantizer))
    for (StringRef function : skippedFunctions)
      quantizer->skipFunction(function);
  return quantizer;
}

Pipeline Pipeline::forFunction(ModuleOp module, StringRef entry,
                               std::vector<std::string> skipped) const {
  llvm::StringSet<> foreign;
  for (const Layer &layer : findLayers(module))
    if (auto function = layer.anchor->getParentOfType<func::FuncOp>();
        function && llvm::is_contained(skipped, function.getName()))
      foreign.insert(getGlobOf(layer.name));
  Pipeline part = *this;
  llvm::erase_if(part.recipe.rules, [&](const RecipeSection &rule) {
    const RecipeEntry *name = rule.find("name");
    return name && isWidened(rule) && foreign.contains(name->value);
  });
  part.options.entry = entry.str();
  part.skippedFunctions = std::move(skipped);
  part.scratch.protect(module);
  return part;
}

void Pipeline::adoptChoices(ArrayRef<Pipeline> parts) {
  recipe = getOwnRecipe();
  for (const Pipeline &part : parts) {
    llvm::copy_if(part.recipe.rules, std::back_inserter(recipe.rules),
                  isWidened);
    options.repair &= part.options.repair;
    options.holdOut = std::max(options.holdOut, part.options.holdOut);
  }
}

QuantAnnotateOptions Pipeline::getAnnotateOptions() const {
  return {options.scheme,    options.perChannel, options.observer,
          options.recipe,    options.qat,        options.target,
          options.groupSize, options.fallback};
}

Recipe Pipeline::getWholeRecipe() const {
  Recipe whole = recipe;
  RecipeSection &top = whole.top;
  top.add("scheme", SchemeRegistry::normalize(options.scheme));
  if (!options.perChannel)
    top.add("granularity", "tensor");
  if (options.groupSize != 0)
    top.add("group-size", Twine(options.groupSize));
  if (!options.observer.empty())
    top.add("observer", options.observer);
  if (options.qat)
    top.add("qat", "true");
  // An empty list would turn the repair off.
  if (!algorithms.empty() || isPlain)
    top.add("algorithms",
            llvm::join(llvm::map_range(algorithms, getAlgorithmName), ", "));
  llvm::erase_if(top.entries, [](const RecipeEntry &entry) {
    return entry.key == "hold-out" || entry.key == "repair";
  });
  if (options.holdOut != 0)
    top.add("hold-out", Twine(options.holdOut));
  if (!options.repair)
    top.add("repair", "false");
  return whole;
}

LogicalResult Pipeline::rescale(ModuleOp module) {
  FailureOr<Quantizer> quantizer = createOwnQuantizer(module);
  if (failed(quantizer))
    return failure();
  for (Algorithm algorithm : algorithms) {
    bool perToken = algorithm == Algorithm::PerTokenSmoothQuant;
    if ((algorithm == Algorithm::Equalize && failed(equalize(module))) ||
        ((algorithm == Algorithm::SmoothQuant || perToken) &&
         failed(smoothQuant(module, *quantizer, getSampling(), perToken))) ||
        (algorithm == Algorithm::Awq &&
         failed(scaleByAwq(module, *quantizer, getSampling()))))
      return failure();
    scratch.sweep(module);
  }
  return success();
}

LogicalResult Pipeline::annotate(ModuleOp module) const {
  return annotate(module, recipe);
}

LogicalResult Pipeline::annotate(ModuleOp module, const Recipe &rules) const {
  if (failed(qgraph::annotate(module, getAnnotateOptions(),
                              createQuantizer(module, rules))))
    return failure();
  return uses(Algorithm::Clip) ? clipWeights(module) : success();
}

/// The samples fit one function. Static sites in the others have no range.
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

/// Gives headroom to the layers that have been widened to 16 bits.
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
  Sampling sampling = getSampling();
  if (usesGptq()) {
    // Later runs are on rounded weights, which differ for each mix.
    sampling.onResults = nullptr;
    observations.observers.clear();
    inputSums.clear();
    if (failed(roundByGptq(module, sampling, uses(Algorithm::PermutedGptq))))
      return failure();
    scratch.sweep(module);
  }
  if (failed(qgraph::calibrate(module, sampling,
                               {options.statistics, options.saveStatistics},
                               &observations)))
    return failure();
  keepUncalibratedFloat(module);
  addHeadroom(module, recipe);
  return uses(Algorithm::BiasCorrection)
             ? correctBiases(module, sampling, inputSums)
             : success();
}

LogicalResult Pipeline::round(ModuleOp module, Roundings *roundings) {
  // A recipe gives the bits of the search that found it, by the same steps.
  if (!hasCalibrated && hasWidenedLayers() && !usesGptq()) {
    HeldWarnings repeatedLater(module.getContext());
    OwningOpRef<ModuleOp> copy = module.clone();
    if (failed(annotate(*copy, getOwnRecipe())) || failed(calibrate(*copy)))
      return failure();
  }
  if (failed(annotate(module)))
    return failure();
  // GPTQ takes the annotations of packed weights, and stage 2 gives the ranges.
  if (roundings && usesGptq())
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

//===- Pipeline.cpp - The steps of --quantize after stage 0 ---------------===//

#include "Driver/Pipeline.h"
#include "Algorithms/Algorithms.h"
#include "Algorithms/Planned.h"
#include "Annotate/Sites.h"
#include "Annotate/Suggestion.h"
#include "Dialect/Common.h"
#include "Driver/Search/Work.h"
#include "Layers/Kinds.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::qgraph {

/// In the order of Algorithm.
constexpr StringLiteral kAlgorithmNames[] = {
    "equalize", "smoothquant", "smoothquant:per-token", "awq",
    "clip",     "gptq",        "gptq:permute",          "bias-correction"};

static FailureOr<SmallVector<Algorithm>>
parseAlgorithms(ArrayRef<StringRef> names, Location loc) {
  SmallVector<Algorithm> algorithms;
  if (names.size() == 1 && names.front().equals_insensitive("none"))
    return algorithms;
  for (StringRef name : names) {
    std::string spelling = name.trim().lower();
    llvm::replace(spelling, '_', '-');
    const StringLiteral *known = llvm::find(kAlgorithmNames, spelling);
    if (known == std::end(kAlgorithmNames))
      return emitError(loc)
             << "unknown algorithm '" << name << "'; expected none, or any of "
             << llvm::join(ArrayRef(kAlgorithmNames), ", ")
             << suggest(name, kAlgorithmNames);
    if (auto algorithm = Algorithm(known - kAlgorithmNames);
        !llvm::is_contained(algorithms, algorithm))
      algorithms.push_back(algorithm);
  }
  return algorithms;
}

bool runsEveryScheme(StringRef target) {
  return llvm::is_contained({"", "cpu", "cuda", "linalg"}, target.lower());
}

/// Whether linear layers do more than the head of a convolutional network.
static bool isMostlyLinear(ModuleOp module) {
  double linear = 0, convolving = 0;
  for (const Layer &layer : findLayers(module))
    if (layer.kind == "linear" || isConvolution(layer))
      (isConvolution(layer) ? convolving : linear) +=
          Work().countOperations(layer);
  return 4 * linear > convolving;
}

bool holdsQuantization(ModuleOp module) {
  return module
      .walk([](Operation *op) {
        return WalkResult(
            failure(isa_and_nonnull<QGraphDialect>(op->getDialect())));
      })
      .wasInterrupted();
}

/// docs/accuracy.md has the measurements behind this choice.
static FailureOr<SmallVector<Algorithm>>
chooseAlgorithms(ModuleOp module, const QuantizeOptions &options,
                 const Quantizer &quantizer) {
  SmallVector<Algorithm> algorithms;
  // Statistics are of the model as it is, and what is rounded already stands.
  if (options.calibration.empty() || !options.statistics.empty() ||
      !options.saveStatistics.empty() || quantizer.getOptions().qat ||
      holdsQuantization(module))
    return algorithms;
  FailureOr<PlannedLayers> planned = planLayers(module, quantizer);
  if (failed(planned))
    return failure();
  bool dense = false, packed = false, narrow = false;
  for (const auto &entry : *planned) {
    SpecAttr weight = entry.second.config.weight;
    (hasGroups(weight) ? packed : dense) = true;
    narrow |= weight.getMax() - weight.getMin() < INT8_MAX;
  }
  if (dense)
    algorithms.push_back(Algorithm::Equalize);
  // On an accelerator, a division between two layers would go through the host.
  if (dense && isMostlyLinear(module) && runsEveryScheme(options.target))
    algorithms.push_back(Algorithm::PerTokenSmoothQuant);
  if (packed && runsEveryScheme(options.target))
    algorithms.push_back(Algorithm::Awq);
  if (narrow)
    algorithms.append({Algorithm::Clip, Algorithm::Gptq});
  else if (dense)
    algorithms.push_back(Algorithm::BiasCorrection);
  return algorithms;
}

FailureOr<Pipeline> Pipeline::create(ModuleOp module,
                                     const QuantizeOptions &options,
                                     const Recipe &recipe) {
  Pipeline pipeline{options, recipe, {}, {}};
  pipeline.scratch.protect(module);
  if (const RecipeEntry *entry = recipe.top.find("hold-out"))
    if (StringRef(entry->value).getAsInteger(10, pipeline.options.holdOut))
      return emitError(entry->location)
             << "expected a whole number for 'hold-out', but got '"
             << entry->value << "'";
  FailureOr<Quantizer> quantizer =
      createQuantizer(module, pipeline.getAnnotateOptions(), recipe);
  if (failed(quantizer))
    return failure();
  const RecipeEntry *listed = recipe.top.find("algorithms");
  FailureOr<SmallVector<Algorithm>> algorithms =
      listed ? parseAlgorithms(listed->getItems(), listed->location)
      : options.algorithms.empty()
          ? chooseAlgorithms(module, options, *quantizer)
          : parseAlgorithms(llvm::to_vector_of<StringRef>(options.algorithms),
                            module.getLoc());
  if (failed(algorithms))
    return failure();
  pipeline.algorithms = *algorithms;
  return pipeline;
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
  top.add("algorithms",
          llvm::join(llvm::map_range(algorithms,
                                     [](Algorithm each) {
                                       return kAlgorithmNames[size_t(each)];
                                     }),
                     ", "));
  llvm::erase_if(top.entries, [](const RecipeEntry &entry) {
    return entry.key == "hold-out";
  });
  if (options.holdOut != 0)
    top.add("hold-out", Twine(options.holdOut));
  return whole;
}

LogicalResult Pipeline::rescale(ModuleOp module) {
  FailureOr<Quantizer> quantizer =
      createQuantizer(module, getAnnotateOptions(), recipe);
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
  if (failed(qgraph::annotate(module, getAnnotateOptions(), recipe)))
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

static LogicalResult runPass(std::unique_ptr<Pass> pass, ModuleOp module,
                             PipelineRunner runPipeline) {
  OpPassManager passes(ModuleOp::getOperationName());
  passes.addPass(std::move(pass));
  return runPipeline(passes, module);
}

LogicalResult Pipeline::calibrate(ModuleOp module, PipelineRunner runPipeline) {
  bool permutes = uses(Algorithm::PermutedGptq);
  if ((uses(Algorithm::Gptq) || permutes) &&
      failed(roundByGptq(module, getSampling(), permutes)))
    return failure();
  scratch.sweep(module);
  // Samples that something else reads deserve no warning that stage 2 does not.
  bool areRead =
      options.minSqnr != 0 || options.bitsPerWeight != 0 ||
      llvm::any_of(algorithms, [](Algorithm each) {
        return each != Algorithm::Equalize && each != Algorithm::Clip;
      });
  auto sites = findSitesToCalibrate(module);
  if (failed(sites) ||
      failed(runPass(createQuantCalibrate(
                         {areRead && sites->empty() ? "" : options.calibration,
                          options.entry, options.threads, options.statistics,
                          options.saveStatistics, options.holdOut}),
                     module, runPipeline)))
    return failure();
  keepUncalibratedFloat(module);
  return uses(Algorithm::BiasCorrection) ? correctBiases(module, getSampling())
                                         : success();
}

LogicalResult Pipeline::convert(ModuleOp module, PipelineRunner runPipeline) {
  scratch.sweep(module);
  if (failed(runPass(createQuantConvert(), module, runPipeline)))
    return failure();
  scratch.sweep(module);
  return success();
}

LogicalResult Pipeline::run(ModuleOp module, PipelineRunner runPipeline) {
  return failure(failed(rescale(module)) || failed(annotate(module)) ||
                 failed(calibrate(module, runPipeline)) ||
                 failed(convert(module, runPipeline)));
}

LogicalResult runOnCopy(OpPassManager &passes, Operation *copy) {
  PassManager manager(copy->getContext());
  static_cast<OpPassManager &>(manager) = passes;
  return manager.run(copy);
}

} // namespace mlir::qgraph

//===- Pipeline.cpp - The steps of --quantize after stage 0 ---------------===//

#include "Driver/Pipeline.h"
#include "Algorithms/Algorithms.h"
#include "Annotate/Sites.h"
#include "Dialect/Common.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::qgraph {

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
          llvm::join(llvm::map_range(algorithms, getAlgorithmName), ", "));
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

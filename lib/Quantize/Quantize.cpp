//===- Quantize.cpp - Stages 0 to 3 as one pass ---------------------------===//

#include "Annotate/Suggestion.h"
#include "Dialect/Common.h"
#include "Evaluate/Masks.h"
#include "Evaluate/ValidationSet.h"
#include "Formats/InputFiles.h"
#include "Prepare/Prepare.h"
#include "Quantize/CacheFormat.h"
#include "Quantize/Search/Searches.h"
#include "Support/FileClaims.h"
#include "Support/OutputFile.h"
#include "Support/PassDetail.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTIZE
#include "qgraph/Passes.h.inc"

static LogicalResult checkSearch(ModuleOp module,
                                 const QuantizeOptions &options) {
  auto reject = [&] { return emitError(module.getLoc()); };
  StringRef name = options.minSqnr != 0 ? "min-sqnr" : "bits-per-weight";
  if (options.minSqnr != 0 && options.bitsPerWeight != 0)
    return reject() << "expected min-sqnr or bits-per-weight, but not both";
  if (double value = options.minSqnr + options.bitsPerWeight;
      !std::isfinite(value) || value < 0)
    return reject() << "expected a positive number for " << name;
  if (options.calibration.empty() || usesStatistics(options))
    return reject()
           << name
           << " needs samples, and takes no statistics: pass calibration=PATH";
  return success();
}

/// Marks each result as the recipe's key `logits` says, if it has one.
static LogicalResult markLogits(ModuleOp module, const Recipe &recipe,
                                ArrayRef<std::string> entries) {
  const RecipeEntry *key = recipe.top.find("logits");
  if (!key)
    return success();
  SmallVector<StringRef> listed = key->getItems();
  SmallVector<std::string> results;
  for (StringRef entry : entries) {
    FailureOr<func::FuncOp> function = findSampledFunction(module, entry);
    if (failed(function))
      return failure();
    for (auto [index, name] : llvm::enumerate(getResultNames(*function))) {
      function->setResultAttr(
          index, kLogitsAttr,
          BoolAttr::get(module.getContext(), llvm::is_contained(listed, name)));
      results.push_back(name);
    }
  }
  for (StringRef name : listed)
    if (!llvm::is_contained(results, name) &&
        !(listed.size() == 1 && name.equals_insensitive("none")))
      return emitError(key->location)
             << "'logits' lists '" << name << "', which is no result"
             << suggest(name, results);
  return success();
}

/// Samples that are all 0 or masked would give ranges that fit no real input.
static LogicalResult refuseBlankSamples(ModuleOp module,
                                        const Pipeline &pipeline) {
  const QuantizeOptions &options = pipeline.options;
  if (options.calibration.empty() || !options.statistics.empty())
    return success();
  StringRef blankness = findBlankness(module, pipeline.getSampling());
  if (blankness.empty())
    return success();
  // A run that saves statistics is one shard, and others may have real inputs.
  bool refuses = options.repair && !pipeline.wantsPlainRounding &&
                 options.saveStatistics.empty();
  (refuses ? emitError(module.getLoc()) : emitWarning(module.getLoc()))
      << "every sample in '" << options.calibration << "' is all " << blankness
      << ", so none can calibrate; pass inputs like the real ones"
      << (refuses ? ", or repair=false to use these anyway" : "");
  return failure(refuses);
}

static LogicalResult runSearchOrRepair(ModuleOp module, Pipeline &pipeline) {
  QuantizeOptions &options = pipeline.options;
  if (failed(refuseBlankSamples(module, pipeline)))
    return failure();
  if (options.minSqnr == 0 && options.bitsPerWeight == 0)
    return checkAndRepair(module, pipeline);
  // The saved recipe must not repair what the search has chosen.
  options.repair = false;
  return options.minSqnr != 0
             ? meetErrorBound(module, pipeline, options.minSqnr)
             : spendBits(module, pipeline, options.bitsPerWeight);
}

/// Each function is calibrated, checked and repaired on its own samples. One
/// that has none is quantized along with the first that has.
static LogicalResult quantizeFunctions(ModuleOp module, Pipeline &pipeline,
                                       ArrayRef<std::string> entries) {
  QuantizeOptions &options = pipeline.options;
  if (options.entry.empty() && !entries.front().empty())
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPublic() &&
          !llvm::is_contained(entries, function.getName()))
        emitWarning(function.getLoc())
            << "'" << options.calibration << "' has no folder for function '"
            << function.getName() << "', so it is not checked";
  if (entries.size() == 1) {
    options.entry = entries.front();
    return runSearchOrRepair(module, pipeline);
  }
  std::vector<Pipeline> parts;
  for (StringRef entry : entries) {
    std::vector<std::string> skipped;
    for (auto function : module.getOps<func::FuncOp>())
      if (StringRef name = function.getName();
          name != entry &&
          (!parts.empty() || llvm::is_contained(entries, name)))
        skipped.push_back(name.str());
    parts.push_back(pipeline.forFunction(module, entry, std::move(skipped)));
    if (failed(runSearchOrRepair(module, parts.back())))
      return failure();
  }
  pipeline.adoptChoices(parts);
  return success();
}

/// Returns the pipeline that gave the result.
static FailureOr<Pipeline> quantize(ModuleOp module,
                                    const QuantizeOptions &options,
                                    PipelineRunner runPipeline) {
  auto report = [&](llvm::Error error) -> LogicalResult {
    return error
               ? emitError(module.getLoc()) << llvm::toString(std::move(error))
               : success();
  };
  bool searches = options.minSqnr != 0 || options.bitsPerWeight != 0;
  FailureOr<Recipe> recipe = readRecipeIfAny(module, options.recipe);
  if (failed(recipe) || (searches && failed(checkSearch(module, options))))
    return failure();

  // Opened first, so that a wrong path fails before a long run.
  std::unique_ptr<OutputFile> saved;
  if (!options.saveRecipe.empty() &&
      failed(report(OutputFile::open(options.saveRecipe).moveInto(saved))))
    return failure();

  OpPassManager first(ModuleOp::getOperationName());
  first.addPass(createQuantPrepare());
  if (failed(runPipeline(first, module)))
    return failure();
  if (options.minSqnr != 0 && holdsQuantization(module))
    return emitError(module.getLoc())
           << "min-sqnr needs a float model to compare with, but this one is "
              "already annotated or quantized";
  FailureOr<Pipeline> pipeline = Pipeline::create(module, options, *recipe);
  if (failed(pipeline))
    return failure();
  auto entries = findSampledEntries(module, options.calibration, options.entry,
                                    usesStatistics(options));
  if (failed(entries) || failed(chooseCacheBits(module, *pipeline)) ||
      failed(markLogits(module, *recipe, *entries)) ||
      failed(quantizeFunctions(module, *pipeline, *entries)) ||
      failed(encodeAndCheckCaches(module, *pipeline, *entries)))
    return failure();
  if (saved) {
    pipeline->getWholeRecipe().print(saved->os());
    if (failed(report(saved->commit())))
      return failure();
  } else if (searches) {
    std::string text;
    llvm::raw_string_ostream os(text);
    pipeline->getWholeRecipe().print(os);
    emitRemark(module.getLoc()) << "save-recipe=FILE would keep this recipe:\n"
                                << StringRef(text).rtrim().str();
  }
  return pipeline;
}

namespace {
struct QuantizePass : impl::QuantizeBase<QuantizePass> {
  using QuantizeBase::QuantizeBase;
  template <typename To, typename From>
  friend To qgraph::getAnnotateOptions(const From &);

  void getDependentDialects(DialectRegistry &registry) const override {
    createQuantPrepare()->getDependentDialects(registry);
    createQuantCalibrate()->getDependentDialects(registry);
  }

  LogicalResult initialize(MLIRContext *context) override {
    return claimFiles(context,
                      {reading("the samples", listSampleFiles(calibration)),
                       reading("the statistics", *statistics),
                       reading("the recipe", {recipe}),
                       writing("save-statistics", {saveStatistics}),
                       writing("save-recipe", {saveRecipe})});
  }

  void runOnOperation() override {
    auto options = getAnnotateOptions<QuantizeOptions>(*this);
    options.calibration = calibration;
    options.entry = entry;
    options.threads = threads;
    options.holdOut = holdOut;
    options.statistics = llvm::to_vector(statistics);
    options.saveStatistics = saveStatistics;
    options.algorithms = llvm::to_vector(algorithms);
    options.repair = repair;
    options.minSqnr = minSqnr;
    options.bitsPerWeight = bitsPerWeight;
    options.saveRecipe = saveRecipe;
    options.kvCache = kvCache;
    // A budget of bits is for packed weights, which the default scheme lacks.
    if (bitsPerWeight != 0 && !scheme.hasValue())
      options.scheme = "W4A16";
    FailureOr<Pipeline> pipeline = quantize(
        getOperation(), options, [&](OpPassManager &passes, Operation *op) {
          return runPipeline(passes, op);
        });
    if (failed(pipeline))
      return signalPassFailure();
    mixCount += pipeline->mixCount;
    widenedCount += pipeline->countWidenedLayers();
  }
};
} // namespace

} // namespace mlir::qgraph

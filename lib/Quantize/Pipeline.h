//===- Pipeline.h - The steps of --quantize after stage 0 -------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_PIPELINE_H
#define QGRAPH_LIB_QUANTIZE_PIPELINE_H

#include "Calibrate/Calibrate.h"
#include "Evaluate/TunableLayers.h"
#include "Passes/Annotate.h"
#include "Simplify/ScratchConstants.h"
#include "qgraph/Algorithm.h"

namespace mlir::qgraph {

/// The algorithms that the recipe lists, else those of the options, else the
/// defaults for `module`, which is after stage 0.
FailureOr<SmallVector<const Algorithm *>>
chooseAlgorithms(ModuleOp module, const QuantizeOptions &options,
                 const Recipe &recipe, const Quantizer &quantizer);

/// Those of `chosen` that no other replaces, in the order in which they run.
SmallVector<const Algorithm *>
orderAlgorithms(MLIRContext *context, ArrayRef<const Algorithm *> chosen);

/// Whether the options name statistics files to read or to write.
inline bool usesStatistics(const QuantizeOptions &options) {
  return !options.statistics.empty() || !options.saveStatistics.empty();
}

/// Whether `module` has annotations, Q/DQ ops or packed weights.
bool holdsQuantization(ModuleOp module);

/// Runs stages 1 to 3 and the algorithms, by a pass's options and the recipe
/// that overrides them. The repair and the searches try a mix of schemes by
/// adding a rule for each layer that they widen, and running this on a copy.
class Pipeline {
public:
  /// `module` is after stage 0. Without a list of algorithms, takes those that
  /// suit its scheme.
  static FailureOr<Pipeline>
  create(ModuleOp module, const QuantizeOptions &options, const Recipe &recipe);

  /// Whether one of its algorithms has that property.
  bool invalidatesStatistics() const {
    return llvm::any_of(algorithms,
                        std::mem_fn(&Algorithm::invalidatesStatistics));
  }
  bool permutesInputs() const {
    return llvm::any_of(algorithms, std::mem_fn(&Algorithm::permutesInputs));
  }
  Sampling getSampling() const;
  /// A quantizer with the user's own rules, and none for widened layers.
  const Quantizer &getOwnQuantizer() const { return ownQuantizer; }
  /// A recipe that needs no option but the samples, the entry and the target.
  Recipe getWholeRecipe() const;
  size_t countWidenedLayers() const;
  /// Adds a rule for one layer. `rescale` and the first calibration ignore such
  /// rules, so that all mixes can share their work.
  void widen(const Layer &layer, StringRef key, StringRef value);

  /// A pipeline for the function `entry` of a model that has samples for
  /// several. It leaves the `skipped` functions as they are.
  Pipeline forFunction(ModuleOp module, StringRef entry,
                       std::vector<std::string> skipped) const;
  /// Takes what those pipelines have chosen into this one's recipe.
  void adoptChoices(ArrayRef<Pipeline> parts);

  /// Runs the algorithms that change the float model.
  LogicalResult rescale(ModuleOp module) {
    return runAlgorithms(module, Algorithm::Stage::AfterPrepare);
  }
  /// Stage 1, with the algorithms after it that leave the weights alone.
  LogicalResult annotate(ModuleOp module) { return annotate(module, recipe); }
  /// Stages 1 to 3 of a rescaled model. Later calls reuse what the first one
  /// has measured, so they must get copies of the same model.
  LogicalResult round(ModuleOp module, Roundings *roundings = nullptr);

  QuantizeOptions options;
  Recipe recipe;
  std::vector<std::string> skippedFunctions;
  /// The user has listed no algorithm at all, which also turns the repair off.
  bool wantsPlainRounding = false;
  /// The key-value caches get these bits after all else.
  unsigned cacheBits = 32;
  /// How often `round` has run.
  size_t mixCount = 0;
  /// Frees the weights that a step has replaced.
  ScratchConstants scratch;
  /// Gets the float model's results whenever a step computes them, which saves
  /// the check a run of its own.
  decltype(Sampling::onResults) onResults;

private:
  Pipeline(QuantizeOptions options, Recipe recipe)
      : options(std::move(options)), recipe(std::move(recipe)) {}
  Recipe getOwnRecipe() const;
  LogicalResult annotate(ModuleOp module, const Recipe &rules);
  /// Runs the algorithms of `stage` that invalidate statistics, or the others.
  LogicalResult runAlgorithms(ModuleOp module, Algorithm::Stage stage,
                              bool invalidating = false);
  /// Stage 2, with the algorithms that change weights before it, and those of
  /// the last stage after it.
  LogicalResult calibrate(ModuleOp module);

  Quantizer ownQuantizer;
  SmallVector<const Algorithm *> algorithms;
  bool hasCalibrated = false;
  Observations observations;
  /// What each algorithm keeps from one mix of schemes to the next.
  DenseMap<const Algorithm *, std::any> algorithmStatistics;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_PIPELINE_H

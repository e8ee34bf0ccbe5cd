//===- Pipeline.h - The steps of --quantize after stage 0 -------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_PIPELINE_H
#define QGRAPH_LIB_QUANTIZE_PIPELINE_H

#include "Calibrate/Calibrate.h"
#include "Evaluate/TunableLayers.h"
#include "Quantize/AlgorithmChoice.h"
#include "Simplify/ScratchConstants.h"

namespace mlir::qgraph {

/// A pass's options, overridden by a recipe, with the defaults filled in.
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
  /// That of the user's own rules, without the widened layers.
  FailureOr<Quantizer> createOwnQuantizer(ModuleOp module) const;
  /// A recipe that needs no option but the samples, the entry and the target.
  Recipe getWholeRecipe() const;
  bool hasWidenedLayers() const;
  /// Adds a rule that rescaling and the first calibration do not see, so that
  /// any number of mixes can share their work.
  void widen(const Layer &layer, StringRef key, StringRef value);

  /// A pipeline for the function `entry` of a model that has samples for
  /// several. It leaves the `skipped` functions as they are.
  Pipeline forFunction(ModuleOp module, StringRef entry,
                       std::vector<std::string> skipped) const;
  /// Takes what those pipelines have chosen into this one's recipe.
  void adoptChoices(ArrayRef<Pipeline> parts);

  /// Runs the algorithms that change the float model.
  LogicalResult rescale(ModuleOp module);
  /// Stage 1, with the algorithms after it that leave the weights alone.
  LogicalResult annotate(ModuleOp module) { return annotate(module, recipe); }
  /// Stages 1 to 3 of a rescaled model. Later calls reuse what the first one
  /// has measured, so they must get copies of the same model.
  LogicalResult round(ModuleOp module, Roundings *roundings = nullptr);

  QuantizeOptions options;
  Recipe recipe;
  std::vector<std::string> skippedFunctions;
  /// Whether the user has asked for no algorithm at all.
  bool isPlain = false;
  /// Each step frees what earlier ones made, and its module no longer uses.
  ScratchConstants scratch;
  /// Is shown the results of the runs that are still in float.
  decltype(Sampling::onResults) onResults;

private:
  Pipeline(QuantizeOptions options, Recipe recipe)
      : options(std::move(options)), recipe(std::move(recipe)) {}
  Recipe getOwnRecipe() const;
  FailureOr<Quantizer> createQuantizer(ModuleOp module,
                                       const Recipe &rules) const;
  LogicalResult annotate(ModuleOp module, const Recipe &rules);
  /// Its algorithms of `stage`, in the order in which they run.
  SmallVector<const Algorithm *> getAlgorithms(ModuleOp module,
                                               Algorithm::Stage stage) const;
  LogicalResult run(const Algorithm &algorithm, ModuleOp module,
                    const Sampling &sampling);
  /// Stage 2, with the algorithms that change weights before it, and those of
  /// the last stage after it.
  LogicalResult calibrate(ModuleOp module);

  SmallVector<const Algorithm *> algorithms;
  bool hasCalibrated = false;
  Observations observations;
  /// What each algorithm keeps from one mix of schemes to the next.
  DenseMap<const Algorithm *, std::any> algorithmStatistics;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_PIPELINE_H

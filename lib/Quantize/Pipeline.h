//===- Pipeline.h - The steps of --quantize after stage 0 -------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_PIPELINE_H
#define QGRAPH_LIB_QUANTIZE_PIPELINE_H

#include "Algorithms/Algorithms.h"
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

  bool uses(Algorithm algorithm) const {
    return llvm::is_contained(algorithms, algorithm);
  }
  bool usesGptq() const {
    return uses(Algorithm::Gptq) || uses(Algorithm::PermutedGptq);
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

  LogicalResult rescale(ModuleOp module);
  LogicalResult annotate(ModuleOp module) const;
  /// Stages 1 to 3 of a rescaled model. Later calls reuse what the first one
  /// has measured, so they must get copies of the same model.
  LogicalResult round(ModuleOp module, Roundings *roundings = nullptr);

  QuantizeOptions options;
  Recipe recipe;
  SmallVector<Algorithm> algorithms;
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
  QuantAnnotateOptions getAnnotateOptions() const;
  Recipe getOwnRecipe() const;
  FailureOr<Quantizer> createQuantizer(ModuleOp module,
                                       const Recipe &rules) const;
  LogicalResult annotate(ModuleOp module, const Recipe &rules) const;
  /// Stage 2, with GPTQ before it and bias correction after.
  LogicalResult calibrate(ModuleOp module);

  bool hasCalibrated = false;
  Observations observations;
  llvm::StringMap<InputSums> inputSums;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_PIPELINE_H

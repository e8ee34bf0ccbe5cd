//===- Pipeline.h - The steps of --quantize after stage 0 -------*- C++ -*-===//

#ifndef QGRAPH_LIB_DRIVER_PIPELINE_H
#define QGRAPH_LIB_DRIVER_PIPELINE_H

#include "Calibrate/Sampling.h"
#include "Driver/AlgorithmChoice.h"
#include "Driver/ScratchConstants.h"
#include "Transforms/Transforms.h"

namespace mlir::qgraph {

/// A pass's options, overridden by a recipe, with the defaults filled in.
struct Pipeline {
  /// `module` is after stage 0. Without a list of algorithms, takes those that
  /// suit its scheme.
  static FailureOr<Pipeline>
  create(ModuleOp module, const QuantizeOptions &options, const Recipe &recipe);

  bool uses(Algorithm algorithm) const {
    return llvm::is_contained(algorithms, algorithm);
  }
  Sampling getSampling() const {
    return {options.calibration, options.entry, options.threads,
            options.holdOut};
  }
  QuantAnnotateOptions getAnnotateOptions() const;
  /// A recipe that needs no option but the samples, the entry and the target.
  Recipe getWholeRecipe() const;

  LogicalResult rescale(ModuleOp module);
  LogicalResult annotate(ModuleOp module) const;
  /// Stage 2, with GPTQ before it and bias correction after.
  LogicalResult calibrate(ModuleOp module, PipelineRunner runPipeline);
  LogicalResult convert(ModuleOp module, PipelineRunner runPipeline);
  /// All four.
  LogicalResult run(ModuleOp module, PipelineRunner runPipeline);

  QuantizeOptions options;
  Recipe recipe;
  SmallVector<Algorithm> algorithms;
  /// Each step frees what earlier ones made, and its module no longer uses.
  ScratchConstants scratch;
};

/// A PipelineRunner for a copy, which no pass manager knows.
LogicalResult runOnCopy(OpPassManager &passes, Operation *copy);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_DRIVER_PIPELINE_H

//===- ErrorBound.cpp - The cheapest mix that meets an SQNR ---------------===//

#include "Quantize/Search/Searches.h"
#include "Quantize/Search/Trials.h"
#include "Quantize/Search/Widening.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::qgraph {

/// Sets the pipeline's hold-out, and gives the validation set those samples.
static FailureOr<ValidationSet> holdOutSamples(func::FuncOp function,
                                               Pipeline &pipeline) {
  constexpr size_t kEnoughSamples = 64, kMostBytes = size_t{1} << 30;
  Sampling sampling = pipeline.getSampling();
  sampling.holdOut = 0;
  FailureOr<ChosenSamples> all = ChosenSamples::open(function, sampling);
  if (failed(all))
    return failure();
  unsigned &holdOut = pipeline.options.holdOut;
  holdOut = std::min<size_t>(holdOut ? holdOut : 4, all->size());
  if (all->size() == 1) {
    holdOut = 0;
    emitWarning(function->getParentOp()->getLoc())
        << "one sample leaves none to hold out, so the bound holds only for "
           "that one";
  }
  sampling.holdOut = holdOut;
  sampling.takesHeldOut = holdOut != 0;
  return ValidationSet::open(function, sampling, kEnoughSamples, kMostBytes);
}

static void warnOfDoubts(Trials &trials, const Evaluation &evaluation,
                         const LossBound &bound) {
  constexpr size_t kFewestSamples = 4;
  if (size_t count = trials.getValidationSet().getSamples().size();
      trials.getPipeline().options.holdOut != 0 && count < kFewestSamples)
    emitWarning(trials.getLoc())
        << "the bound is checked on only " << count
        << " held-out sample(s), so other samples may miss it by far";
  else if (!bound.isMetSafely(evaluation))
    emitWarning(trials.getLoc())
        << "the bound is met without a margin, so other samples may miss it";
}

LogicalResult meetErrorBound(ModuleOp module, Pipeline &pipeline,
                             double decibels) {
  FailureOr<func::FuncOp> function =
      findSampledFunction(module, pipeline.options.entry);
  if (failed(function))
    return failure();
  if (function->getNumResults() == 0)
    return emitError(module.getLoc())
           << "a search needs a result whose error it can measure";
  FailureOr<ValidationSet> validation = holdOutSamples(*function, pipeline);
  if (failed(validation) || failed(validation->complete()))
    return failure();
  if (const Sample *sample = validation->findUndefinedResult())
    return emitError(module.getLoc())
           << sample->description
           << ": the float model computes only NaN or infinity, so no error "
              "can be measured";
  bool countsCaches = validation->roundCaches(pipeline.cacheBits);
  Trials trials(pipeline, std::move(*validation));
  std::unique_ptr<Trial> trial =
      succeeded(trials.rescale()) ? trials.run() : nullptr;
  LossBound bound{toLoss(decibels), /*leastMargin=*/1, /*mostMargin=*/1e3};
  if (trial && !bound.isMetSafely(trial->evaluation) &&
      !trials.getTunableLayers().empty()) {
    FailureOr<Planner> planner =
        Planner::create(trials, trial->evaluation, bound.loss);
    if (failed(planner))
      return failure();
    trial = widenUntilMet(trials, *planner, std::move(trial), bound);
  }
  if (!trial)
    return failure();
  if (!bound.isMet(trial->evaluation))
    return emitError(module.getLoc())
           << llvm::formatv("min-sqnr={0} cannot be met: the best SQNR reached "
                            "with a layer still quantized is {1:f1} dB; ",
                            decibels,
                            trial->evaluation.getWorst().sums.getSqnr())
                  .str()
           << describeWorst(trial->evaluation)
           << (countsCaches ? "; a wider kv-cache would lose less" : "");
  warnOfDoubts(trials, trial->evaluation, bound);
  acceptAndSummarize(trials, *trial,
                     pipeline.options.holdOut
                         ? "the bound is met on the samples held out"
                         : "");
  return success();
}

} // namespace mlir::qgraph

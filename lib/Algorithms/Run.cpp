//===- Run.cpp - Running one algorithm ------------------------------------===//

#include "Algorithms/Algorithms.h"
#include "Analysis/Constants.h"
#include "Calibrate/SteppedRun.h"
#include "Layers/Validity.h"
#include "llvm/Support/DebugLog.h"

#include <atomic>

namespace mlir::qgraph {

AlgorithmContext::AlgorithmContext(ModuleOp module, std::vector<Layer> layers,
                                   const Quantizer &quantizer,
                                   const Sampling &sampling,
                                   std::any &statistics)
    : module(module), layers(std::move(layers)), quantizer(quantizer),
      sampling(sampling), statistics(statistics) {}

AlgorithmContext::~AlgorithmContext() = default;

FailureOr<func::FuncOp> AlgorithmContext::getSampledFunction() const {
  return findSampledFunction(module, sampling.entry);
}

int AlgorithmContext::getThreads() const { return sampling.threads; }

LogicalResult AlgorithmContext::watch(ArrayRef<Watch> watches) const {
  return watchRuns(module, watches, sampling);
}

FailureOr<size_t> AlgorithmContext::startSteps() {
  FailureOr<func::FuncOp> function = getSampledFunction();
  if (failed(function))
    return failure();
  FailureOr<SteppedRun> opened = SteppedRun::open(*function, sampling);
  if (failed(opened))
    return failure();
  steps = std::make_unique<SteppedRun>(std::move(*opened));
  return steps->countSamples();
}

LogicalResult AlgorithmContext::stepTo(const LayerOperand &operand,
                                       const Watcher &watcher) {
  if (!steps && failed(startSteps()))
    return failure();
  return steps->compute(operand, watcher);
}

void AlgorithmContext::warnOfLayers(ArrayRef<const Layer *> affected,
                                    StringRef problem) const {
  if (affected.empty())
    return;
  FailureOr<func::FuncOp> sampled = getSampledFunction();
  auto reached = llvm::filter_to_vector(affected, [&](const Layer *layer) {
    auto function = layer->anchor->getParentOfType<func::FuncOp>();
    return !function || function.isPrivate() ||
           function == sampled.value_or(function);
  });
  if (!reached.empty())
    emitWarning(reached.front()->anchor->getLoc())
        << reached.size() << " layer(s), such as '" << reached.front()->name
        << "', " << problem;
}

LogicalResult runAlgorithm(const Algorithm &algorithm, ModuleOp module,
                           const Quantizer &quantizer, const Sampling &sampling,
                           std::any &statistics) {
  LDBG("qgraph-algorithms") << "running " << algorithm.name;
  std::string subject = "algorithm '" + algorithm.name + "'";
  FailureOr<std::vector<Layer>> layers = findValidLayers(module);
  bool needsSamples = algorithm.samples != 0;
  if (failed(layers) ||
      (needsSamples && failed(verifyHasValues(module, subject))))
    return failure();
  if (needsSamples && sampling.path.empty())
    return emitError(module.getLoc())
           << subject
           << " needs samples, whatever the scheme: pass calibration=PATH";
  Sampling limited = sampling.limitTo(algorithm.samples);
  AlgorithmContext context(module, std::move(*layers), quantizer, limited,
                           statistics);
  std::atomic<bool> hasSaidWhy = false;
  ScopedDiagnosticHandler listener(module.getContext(), [&](Diagnostic &said) {
    if (said.getSeverity() == DiagnosticSeverity::Error)
      hasSaidWhy = true;
    return failure();
  });
  if (succeeded(algorithm.run(context)))
    return success();
  return hasSaidWhy ? failure()
                    : emitError(module.getLoc()) << subject << " failed";
}

} // namespace mlir::qgraph

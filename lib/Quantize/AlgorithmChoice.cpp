//===- AlgorithmChoice.cpp - Which algorithms --quantize runs -------------===//

#include "Quantize/AlgorithmChoice.h"
#include "Algorithms/Planned.h"
#include "Annotate/Sites.h"
#include "Annotate/Suggestion.h"
#include "Dialect/Common.h"
#include "Evaluate/Work.h"
#include "qgraph/Kind.h"
#include "qgraph/Target.h"

namespace mlir::qgraph {

/// In the order of Algorithm.
constexpr StringLiteral kAlgorithmNames[] = {
    "equalize", "smoothquant", "smoothquant:per-token", "awq",
    "clip",     "gptq",        "gptq:permute",          "bias-correction"};

StringRef getAlgorithmName(Algorithm algorithm) {
  return kAlgorithmNames[size_t(algorithm)];
}

FailureOr<SmallVector<Algorithm>> parseAlgorithms(ArrayRef<StringRef> names,
                                                  Location loc) {
  SmallVector<Algorithm> algorithms;
  if (names.size() == 1 && names.front().equals_insensitive("none"))
    return algorithms;
  for (StringRef name : names) {
    std::string spelling = name.trim().lower();
    llvm::replace(spelling, '_', '-');
    if (spelling.empty())
      continue;
    if (spelling == "none")
      return emitError(loc) << "expected none or algorithms, but not both";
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

/// Whether linear layers do more than the head of a convolutional network.
static bool isMostlyLinear(ModuleOp module) {
  double linear = 0, convolving = 0;
  Work work;
  for (const Layer &layer : findLayers(module))
    if (isLinear(layer) || isConvolution(layer))
      (isConvolution(layer) ? convolving : linear) +=
          work.countOperations(layer);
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

/// docs/reference/accuracy.md has the measurements behind this choice.
FailureOr<SmallVector<Algorithm>>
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
  bool divides = quantizer.getConstraints().runsEveryScheme;
  if (dense && isMostlyLinear(module) && divides)
    algorithms.push_back(Algorithm::PerTokenSmoothQuant);
  if (packed && divides)
    algorithms.push_back(Algorithm::Awq);
  if (narrow)
    algorithms.append({Algorithm::Clip, Algorithm::Gptq});
  else if (dense)
    algorithms.push_back(Algorithm::BiasCorrection);
  return algorithms;
}

} // namespace mlir::qgraph

//===- SmoothQuant.cpp - Moving outliers of activations into weights ------===//

#include "Algorithms/Algorithms.h"
#include "Algorithms/ChannelScaling.h"

namespace mlir::qgraph {

Algorithm createSmoothQuant(bool perToken) {
  auto getScale = [](double input, double, double weight, double alpha) {
    return std::pow(input, alpha) / std::pow(weight, 1 - alpha);
  };
  Algorithm algorithm = createChannelScaling(
      perToken ? "smoothquant:per-token" : "smoothquant",
      {getScale, /*mostErrorLeft=*/0.8, /*leastScale=*/1, perToken});
  // It gains nothing where linear layers are only the head of a CNN.
  if (perToken)
    algorithm.isDefault = [](const ModelSummary &model) {
      return model.hasUnpackedWeights &&
             4 * model.linearOperations > model.convolutionOperations;
    };
  return algorithm;
}

} // namespace mlir::qgraph

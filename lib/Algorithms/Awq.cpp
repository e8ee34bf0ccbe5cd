//===- Awq.cpp - Enlarging the weights of large activations ---------------===//

#include "Algorithms/Algorithms.h"
#include "Algorithms/ChannelScaling.h"

namespace mlir::qgraph {

Algorithm createAwq() {
  auto getScale = [](double, double energy, double, double alpha) {
    return std::pow(energy, alpha / 2);
  };
  Algorithm algorithm = createChannelScaling(
      "awq", {getScale, /*mostErrorLeft=*/0.95, /*leastScale=*/0.125F,
              /*allowsPerToken=*/false});
  algorithm.isDefault = std::mem_fn(&ModelSummary::hasPackedWeights);
  return algorithm;
}

} // namespace mlir::qgraph

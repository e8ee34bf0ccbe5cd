//===- Equalize.cpp - Cross-layer equalization ----------------------------===//
//
// With s = sqrt(r1 / r2), a channel's weights have one range in the layer that
// writes it and in those that read it.
//
//===----------------------------------------------------------------------===//

#include "Algorithms/Algorithms.h"
#include "Analysis/Constants.h"
#include "qgraph/Weights.h"
#include "llvm/Support/DebugLog.h"

#include <map>

namespace mlir::qgraph {

namespace {
/// A layer in a chain. For each pair of an input and an output channel, it
/// keeps only the largest magnitude among the weights.
struct Node {
  WeightMatrix magnitudes;
  /// What each output channel is divided by, and each input channel multiplied
  /// by.
  std::vector<double> divisors, factors;
  SmallVector<Node *> readers;
};
} // namespace

static WeightMatrix mergeTaps(WeightMatrix matrix) {
  std::vector<float> largest(matrix.rows * matrix.groupChannels);
  matrix.forEach([&](float value, int64_t row, int64_t channel) {
    float &known =
        largest[row * matrix.groupChannels + channel % matrix.groupChannels];
    known = std::max(known, std::abs(value));
  });
  matrix.columns = matrix.groupChannels;
  matrix.values = std::move(largest);
  return matrix;
}

/// Gives each output channel of the node the range that it has in the readers.
/// Returns the largest change of a divisor, as a logarithm.
static double balance(Node &node) {
  std::vector<double> written(node.divisors.size()), read(written.size());
  auto measure = [](Node &each, std::vector<double> &ranges, bool byOutput) {
    each.magnitudes.forEach([&](float value, int64_t row, int64_t channel) {
      double &range = ranges[byOutput ? row : channel];
      range =
          std::max(range, value * each.factors[channel] / each.divisors[row]);
    });
  };
  measure(node, written, /*byOutput=*/true);
  for (Node *reader : node.readers)
    measure(*reader, read, /*byOutput=*/false);

  // A nearly dead channel would otherwise have its bias blown up.
  constexpr double kLargestScale = 16;
  double change = 0;
  for (auto [channel, divisor] : llvm::enumerate(node.divisors)) {
    if (written[channel] == 0 || read[channel] == 0)
      continue;
    double next =
        std::clamp(divisor * std::sqrt(written[channel] / read[channel]),
                   1 / kLargestScale, kLargestScale);
    change = std::max(change, std::abs(std::log(next / divisor)));
    divisor = next;
  }
  for (Node *reader : node.readers)
    reader->factors = node.divisors;
  return change;
}

static LogicalResult equalize(AlgorithmContext &context) {
  if (failed(verifyHasValues(context.getModule(), "equalization")))
    return failure();
  std::map<const Layer *, Node> nodes;
  auto addNode = [&](const Layer *layer) {
    if (nodes.count(layer))
      return true;
    std::optional<WeightMatrix> matrix = WeightMatrix::read(*layer);
    if (matrix) {
      std::vector<double> divisors(matrix->rows, 1),
          factors(matrix->countInputChannels(), 1);
      nodes[layer] = {mergeTaps(std::move(*matrix)), divisors, factors, {}};
    }
    return matrix.has_value();
  };
  std::vector<Chain> chains = findChains(context.getLayers());
  llvm::erase_if(chains, [&](const Chain &chain) {
    return !addNode(chain.source) || !llvm::all_of(chain.readers, addNode);
  });
  for (const Chain &chain : chains)
    for (const Layer *reader : chain.readers)
      nodes[chain.source].readers.push_back(&nodes[reader]);

  constexpr int kMostSweeps = 50;
  constexpr double kSettled = 1e-3;
  double change = INFINITY;
  for (int sweep = 0; sweep < kMostSweeps && change > kSettled; ++sweep) {
    change = 0;
    for (const Chain &chain : chains)
      change = std::max(change, balance(nodes[chain.source]));
  }
  std::vector<Rescaling> rescalings;
  for (const Chain &chain : chains) {
    ArrayRef<double> scales = nodes[chain.source].divisors;
    LDBG("qgraph-algorithms")
        << chain.source->name << ": divided by " << *llvm::min_element(scales)
        << " to " << *llvm::max_element(scales);
    rescalings.push_back({chain, {scales.begin(), scales.end()}});
  }
  rescale(context.getModule(), rescalings);
  return success();
}

Algorithm createEqualization() {
  Algorithm algorithm{"equalize", Algorithm::Stage::AfterPrepare, equalize};
  algorithm.isDefault = std::mem_fn(&ModelSummary::hasUnpackedWeights);
  return algorithm;
}

} // namespace mlir::qgraph

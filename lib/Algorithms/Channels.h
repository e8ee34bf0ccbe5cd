//===- Channels.h - What samples show of each input channel -----*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_CHANNELS_H
#define QGRAPH_LIB_ALGORITHMS_CHANNELS_H

#include "qgraph/Watch.h"

#include <random>

namespace mlir::qgraph {

/// Statistics of each input channel of a layer. A token is weighed by 1 / its
/// energy, as a normalization would, since one with huge activations would
/// otherwise decide for all. Rows that are not finite, or all 0, do not count.
struct ChannelStatistics {
  /// Gathers the rows of the layer's input. This object must not move.
  Watch watch(const Layer &layer);

  /// Each range includes 0.
  std::vector<float> lows, highs;
  /// The largest magnitudes in the even batches, and in the odd ones.
  std::array<std::vector<float>, 2> peaks;
  /// The sum of weight * x^2, and of the weights, which for a token are 1 / its
  /// energy.
  std::vector<double> squares;
  double weights = 0;
  /// The sum over the batches of the largest weight in each.
  double largestWeights = 0;
  int64_t rows = 0, batches = 0;
  /// The number of tokens. A convolution counts images instead, since the
  /// pixels of one image are too alike.
  int64_t examples = 0;
  /// A uniform choice among the rows, each times the root of its weight.
  std::vector<std::vector<float>> kept;
  std::minstd_rand random;
};

/// A weight for each row of the layer's input: 1, but less for a token with
/// several times the usual energy, and 0 for one that is not finite.
std::vector<float> weighRows(const Layer &layer, const WatchedTensor &input);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_CHANNELS_H

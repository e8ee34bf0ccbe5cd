//===- ChannelScaling.h - What SmoothQuant and AWQ share --------*- C++ -*-===//
//
// x . W = (x / s) . (W * s), with a scale for each input channel. Each
// algorithm has a family of scales, of which the one with the least predicted
// rounding error is taken.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_ALGORITHMS_CHANNELSCALING_H
#define QGRAPH_LIB_ALGORITHMS_CHANNELSCALING_H

#include "Algorithms/Channels.h"
#include "Algorithms/WeightMatrix.h"
#include "qgraph/Algorithm.h"
#include "qgraph/Scheme.h"

namespace mlir::qgraph {

// Each rounding is taken to add independent noise that is uniform over its
// step.

/// Mean energies of a row of results.
struct Prediction {
  double signal = 0, noise = 0;
};

/// For the layer's inputs divided by `scales`, and its weights multiplied.
Prediction predictError(const ChannelStatistics &channels, WeightMatrix &matrix,
                        const LayerConfig &config, ArrayRef<float> scales);

struct ScaleFamily {
  /// A channel's scale, from its largest magnitude, its energy, its largest
  /// weight and 0 < alpha <= 1.
  double (*getScale)(double input, double energy, double weight, double alpha);
  /// Scales are worth their division only if they leave less than this share of
  /// the error.
  double mostErrorLeft;
  /// A scale below 1 enlarges the channel, also on inputs beyond the samples.
  float leastScale;
  /// Whether a layer that no static scale suits may get a scale a token.
  bool allowsPerToken;
};

/// An algorithm that scales each layer's input channels by the best member of
/// the family.
Algorithm createChannelScaling(StringRef name, ScaleFamily family);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_CHANNELSCALING_H

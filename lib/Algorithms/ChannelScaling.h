//===- ChannelScaling.h - What SmoothQuant and AWQ share --------*- C++ -*-===//
//
// x . W = (x / s) . (W * s), with a scale for each input channel. Each
// algorithm has a family of scales, of which the one with the least predicted
// rounding error is taken.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_ALGORITHMS_CHANNELSCALING_H
#define QGRAPH_LIB_ALGORITHMS_CHANNELSCALING_H

#include "qgraph/Algorithm.h"

namespace mlir::qgraph {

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

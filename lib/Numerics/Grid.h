//===- Grid.h - The values that codes stand for -----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_NUMERICS_GRID_H
#define QGRAPH_LIB_NUMERICS_GRID_H

#include "qgraph/Dialect/QGraph.h"

#include <algorithm>

namespace mlir::qgraph {

/// A range of weights, which includes 0.
struct Span {
  float low = 0, high = 0;

  void include(float value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  void include(ArrayRef<float> values);
};

struct Grid {
  float scale = 1, zeroPoint = 0, min = 0, max = 0;

  /// The nearest code, with ties to even.
  float encode(float value) const {
    // Adding this drops the fraction, and vectorizes without SSE4.
    constexpr float kRounder = 0x1.8p23F;
    float steps = value * (1 / scale), least = min - zeroPoint,
          most = max - zeroPoint;
    steps = steps > least ? steps : least;
    steps = steps < most ? steps : most;
    return ((steps + kRounder) - kRounder) + zeroPoint;
  }
  float decode(float code) const { return (code - zeroPoint) * scale; }
  bool operator==(const Grid &other) const {
    return scale == other.scale && zeroPoint == other.zeroPoint &&
           min == other.min && max == other.max;
  }
};

inline bool clipsWeights(SpecAttr spec) {
  return spec.getObserver().equals_insensitive("mse");
}

/// The part of `whole` whose grid gives the least sum of importance * error^2.
/// An empty `importance` is 1 everywhere.
Span clipSpan(ArrayRef<float> values, ArrayRef<float> importance, Span whole,
              bool symmetric, function_ref<Grid(Span)> getGrid);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_NUMERICS_GRID_H

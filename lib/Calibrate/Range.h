//===- Range.h - Ranges, and the codes that they map to ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_RANGE_H
#define QGRAPH_LIB_CALIBRATE_RANGE_H

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace mlir::qgraph {

/// A closed interval, empty at first.
struct Range {
  float low = INFINITY, high = -INFINITY;

  bool empty() const { return low > high; }
  /// Adding 0 turns -0 into 0, so that the order of calls does not matter.
  void include(Range other) {
    low = std::min(low, other.low + 0.0F);
    high = std::max(high, other.high + 0.0F);
  }
  /// The interval between `a` and `b`, limited to this one.
  Range clamp(double a, double b) const {
    auto limit = [&](double x) {
      return static_cast<float>(std::clamp<double>(x, low, high)) + 0.0F;
    };
    return {limit(std::min(a, b)), limit(std::max(a, b))};
  }
};

/// The integers that a spec offers.
struct Codes {
  int64_t min, max;
  bool symmetric;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_RANGE_H

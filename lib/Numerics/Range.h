//===- Range.h - The lowest and the highest of some values ------*- C++ -*-===//

#ifndef QGRAPH_LIB_NUMERICS_RANGE_H
#define QGRAPH_LIB_NUMERICS_RANGE_H

#include "llvm/ADT/ArrayRef.h"

#include <algorithm>
#include <cmath>
#include <optional>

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
  void include(float value) { include({value, value}); }
  /// The interval between `a` and `b`, limited to this one.
  Range clamp(double a, double b) const {
    auto limit = [&](double x) {
      return static_cast<float>(std::clamp<double>(x, low, high)) + 0.0F;
    };
    return {limit(std::min(a, b)), limit(std::max(a, b))};
  }
};

/// The range of the finite values. Fails if one is NaN.
std::optional<Range> findExtremes(llvm::ArrayRef<float> values);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_NUMERICS_RANGE_H

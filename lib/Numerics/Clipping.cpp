//===- Clipping.cpp - The range of weights with the least error -----------===//

#include "Numerics/Grid.h"

#include <array>
#include <numeric>

namespace mlir::qgraph {

/// Inlined into the search, its loop vectorizes worse.
LLVM_ATTRIBUTE_NOINLINE static double
sumSquaredErrors(ArrayRef<float> values, ArrayRef<float> importance,
                 const NumberFormat &format, float scale, float zeroPoint) {
  // Errors count in steps, whose squares cannot overflow, and are summed in
  // lanes, which vectorize.
  constexpr size_t kLanes = 8;
  std::array<float, kLanes> sums = {};
  auto square = [&](size_t index) {
    float steps = values[index] * (1 / scale);
    float error =
        steps - (format.findNearestCode(steps, zeroPoint) - zeroPoint);
    return error * error;
  };
  auto addAll = [&](auto term) {
    size_t done = 0;
    for (; done + kLanes <= values.size(); done += kLanes)
      for (size_t lane = 0; lane < kLanes; ++lane)
        sums[lane] += term(done + lane);
    for (; done < values.size(); ++done)
      sums[0] += term(done);
  };
  if (importance.empty())
    addAll(square);
  else
    addAll([&](size_t index) { return importance[index] * square(index); });
  return std::accumulate(sums.begin(), sums.end(), 0.0) * scale * scale;
}

Range clipRange(ArrayRef<float> values, ArrayRef<float> importance, Range whole,
                const NumberFormat &format) {
  constexpr float kShrink = 0.975F;
  // The error is jagged, so one worse range does not end the search.
  constexpr int kPatience = 5;
  auto getError = [&](Range range) {
    // A Grid would copy the format for each range, which shows in small groups.
    range.include(0);
    float scale = format.chooseScale(range.low, range.high);
    return sumSquaredErrors(values, importance, format, scale,
                            format.chooseZeroPoint(scale, range.low));
  };
  Range best = whole;
  double least = getError(whole);
  auto shrink = [&](float lowFactor, float highFactor) {
    Range tried = best;
    for (int misses = 0; misses < kPatience;) {
      tried = {tried.low * lowFactor, tried.high * highFactor};
      double error = getError(tried);
      ++misses;
      if (error < least) {
        least = error;
        best = tried;
        misses = 0;
      }
    }
  };
  shrink(kShrink, kShrink);
  if (!format.symmetric) {
    shrink(kShrink, 1);
    shrink(1, kShrink);
  }
  return best;
}

} // namespace mlir::qgraph

//===- Grid.cpp - Ranges of weights ---------------------------------------===//

#include "Numerics/Grid.h"

#include <array>
#include <numeric>

namespace mlir::qgraph {

void Span::include(ArrayRef<float> values) {
  // In lanes, which vectorize.
  constexpr size_t kLanes = 16;
  if (values.size() >= kLanes) {
    std::array<float, kLanes> lows = {}, highs = {};
    for (; values.size() >= kLanes; values = values.drop_front(kLanes))
      for (size_t lane = 0; lane < kLanes; ++lane) {
        lows[lane] = std::min(lows[lane], values[lane]);
        highs[lane] = std::max(highs[lane], values[lane]);
      }
    include(*llvm::min_element(lows));
    include(*llvm::max_element(highs));
  }
  for (float value : values)
    include(value);
}

static double sumSquaredErrors(ArrayRef<float> values,
                               ArrayRef<float> importance, Grid grid) {
  // In steps, which cannot overflow, and in lanes, which vectorize.
  constexpr size_t kLanes = 8;
  std::array<float, kLanes> sums = {};
  auto square = [&](size_t index) {
    float error = values[index] * (1 / grid.scale) -
                  (grid.encode(values[index]) - grid.zeroPoint);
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
  return std::accumulate(sums.begin(), sums.end(), 0.0) * grid.scale *
         grid.scale;
}

Span clipSpan(ArrayRef<float> values, ArrayRef<float> importance, Span whole,
              bool symmetric, function_ref<Grid(Span)> getGrid) {
  constexpr float kShrink = 0.975F;
  // The error is jagged, so one worse range does not end the search.
  constexpr int kPatience = 5;
  Span best = whole;
  double least = sumSquaredErrors(values, importance, getGrid(whole));
  auto shrink = [&](float low, float high) {
    Span tried = best;
    for (int misses = 0; misses < kPatience; ++misses) {
      tried = {tried.low * low, tried.high * high};
      if (double error = sumSquaredErrors(values, importance, getGrid(tried));
          error < least) {
        least = error;
        best = tried;
        misses = -1;
      }
    }
  };
  shrink(kShrink, kShrink);
  if (!symmetric) {
    shrink(kShrink, 1);
    shrink(1, kShrink);
  }
  return best;
}

} // namespace mlir::qgraph

//===- WeightSums.cpp - Sums of an output channel's weights ---------------===//

#include "Common/WeightSums.h"
#include "Common/LayerChecks.h"

#include <algorithm>

using namespace qrt;

template <typename Weight>
static WeightSums sumWeights(const Weight *weights, int64_t count) {
  // So many fit 16 bits, in which the compiler's vectors add them fastest.
  constexpr int64_t kPiece = INT16_MAX / kLargestWeight;
  WeightSums sums;
  for (int64_t first = 0; first < count; first += kPiece) {
    int16_t sum = 0, magnitude = 0;
    for (int64_t k = first; k < std::min(first + kPiece, count); ++k) {
      sum += weights[k];
      magnitude += std::abs(weights[k]);
    }
    sums.sum += sum;
    sums.magnitude += magnitude;
  }
  return sums;
}

WeightSums qrt::sumColumn(const qrt_tensor &weight, int64_t column,
                          int64_t depth) {
  auto sumFrom = [&](const auto *weights) {
    return sumWeights(weights + column * depth, depth);
  };
  return weight.dtype == QRT_I8
             ? sumFrom(static_cast<const int8_t *>(weight.data))
             : sumFrom(static_cast<const int16_t *>(weight.data));
}

//===- WeightSums.cpp - Sums of an output channel's weights ---------------===//

#include "Common/WeightSums.h"

#include <algorithm>
#include <utility>

using namespace qrt;

/// Gives sum(w) and sum|w|.
template <typename Weight>
static std::pair<int64_t, int64_t> sumWeights(const Weight *weights,
                                              int64_t count) {
  // So many fit 16 bits, in which the compiler's vectors add them fastest.
  constexpr int64_t kPiece = INT16_MAX / kLargestWeight;
  int64_t totalSum = 0, totalMagnitude = 0;
  for (int64_t first = 0; first < count; first += kPiece) {
    int16_t sum = 0, magnitude = 0;
    for (int64_t k = first; k < std::min(first + kPiece, count); ++k) {
      sum += weights[k];
      magnitude += std::abs(weights[k]);
    }
    totalSum += sum;
    totalMagnitude += magnitude;
  }
  return {totalSum, totalMagnitude};
}

ColumnSums qrt::sumColumn(const DenseSource &source, int64_t column,
                          int64_t zeroPoint, int64_t largestInput) {
  const qrt_tensor *weight = source.weight;
  int64_t depth = countElements(*weight) / weight->shape[0];
  auto [sum, magnitude] =
      weight->dtype == QRT_I8
          ? sumWeights(dataOf<int8_t>(weight) + column * depth, depth)
          : sumWeights(dataOf<int16_t>(weight) + column * depth, depth);
  int64_t bias = source.bias && !source.floatBias()
                     ? dataOf<int32_t>(source.bias)[column]
                     : 0;
  return {bias - zeroPoint * sum, largestInput * magnitude + std::abs(bias)};
}

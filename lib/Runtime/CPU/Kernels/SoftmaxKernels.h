//===- SoftmaxKernels.h - Masks and the softmax of attention ----*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_SOFTMAXKERNELS_H
#define QRT_CPU_KERNELS_SOFTMAXKERNELS_H

#include "CPU/Kernels/RowKernels.h"

#include <cfloat>

namespace qrt::cpu {

/// A maximum starts here and not at -infinity, so that scores of -infinity give
/// exp(score - maximum) = 0 rather than NaN.
constexpr float kLowestMaximum = -FLT_MAX;

/// exp(x) for x <= 0, as 2^n * 2^f with a whole n and |f| <= 1/2. It is exactly
/// 0 from -88 down, and it keeps NaN. `coefficients` give 2^f, highest first.
template <typename V, int Count>
QRT_INLINE typename V::Floats
expOfNegative(typename V::Floats x, const float (&coefficients)[Count]) {
  using Floats = typename V::Floats;
  // Adding this rounds to n, and leaves the exponent of 2^n in the last bits.
  const Floats shift = splat<V>(0x1.8p23f + 127), log2e = splat<V>(1.44269504f);
  x = V::max(splat<V>(-88), x);
  Floats shifted = V::multiplyAdd(shift, x, log2e);
  Floats f = V::multiplyAdd(shift - shifted, x, log2e);
  Floats power = splat<V>(coefficients[0]);
  QRT_UNROLL
  for (int index = 1; index < Count; ++index)
    power = V::multiplyAdd(splat<V>(coefficients[index]), power, f);
  return power * (Floats)((typename V::Words)shifted << 23);
}

/// With a minimax polynomial whose relative error is below 1e-7. exp(0) is 1.
template <typename V>
QRT_INLINE typename V::Floats expOfNegative(typename V::Floats x) {
  return expOfNegative<V>(x, {1.3264727e-3f, 9.6715129e-3f, 5.5507336e-2f,
                              2.4022242e-1f, 6.9314698e-1f, 1.0f});
}

/// 255 * exp(x) within 0.2%, which is half a step of the largest byte.
template <typename V>
QRT_INLINE typename V::Floats expAsByte(typename V::Floats x) {
  return expOfNegative<V>(x, {255 * 0.2398640f, 255 * 0.7029418f, 255.0f});
}

/// cap * tanh(x / cap), from tanh|y| = (1 - exp(-2|y|)) / (1 + exp(-2|y|)).
template <typename V>
QRT_INLINE typename V::Floats capScores(typename V::Floats x, float cap) {
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  Floats power = expOfNegative<V>((Floats)((Ints)x | INT32_MIN) * (2 / cap));
  Floats magnitude = (1 - power) / (1 + power) * cap;
  return (Floats)((Ints)magnitude | ((Ints)x & INT32_MIN));
}

/// The sum would round to such a low bias anyway, unless the score is NaN.
template <typename Floats>
QRT_INLINE Floats addBias(Floats scores, Floats bias) {
  return bias <= kReplacingBias ? bias : scores + bias;
}

template <typename V>
void mergeMask(const MaskBlock &shared) {
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  const MaskBlock block = shared;
  const Floats hidden = splat<V>(block.hidden);
  auto withinBlock = [&](int64_t bound) QRT_INLINE_BODY {
    int64_t key = bound < block.firstKey ? -1 : bound - block.firstKey;
    return int32_t(key < block.keys ? key : block.keys);
  };
  for (int64_t row = 0; row < block.rows; ++row) {
    int32_t first = block.bounds ? withinBlock(block.bounds[2 * row]) : 0;
    int32_t last =
        block.bounds ? withinBlock(block.bounds[2 * row + 1]) : INT32_MAX;
    forEachVector<V::kLanes>(
        block.keys, [&](int64_t key, int64_t count) QRT_INLINE_BODY {
          Floats bias = {};
          QRT_UNROLL
          for (int term = 0; term < 2; ++term)
            if (block.biases[term])
              bias += load<V, Floats>(block.biases[term] +
                                          row * block.biasStrides[term] + key,
                                      count * kWordBytes);
          Ints keys = laneNumbers<V>() + int32_t(key);
          Ints isOutside = (keys < first) | (keys > last);
          bias = isOutside ? hidden : V::max(hidden, bias);
          store<V>(block.merged + row * block.stride + key, bias);
          Ints flags = row == 0 ? Ints{} : load<V, Ints>(block.flags + key);
          store<V>(block.flags + key,
                   flags | (~(bias <= kHiddenBias) & int32_t(kKeyIsSeen)) |
                       ((bias != 0) & int32_t(kKeyIsBiased)));
        });
  }
}

template <typename V>
SoftmaxPart softmaxRow(const ScoreRow &shared) {
  using Floats = typename V::Floats;
  const ScoreRow row = shared;
  Floats maxima = splat<V>(kLowestMaximum);
  forEachVector<V::kLanes>(row.keys, [&](int64_t key,
                                         int64_t count) QRT_INLINE_BODY {
    Floats scores = load<V, Floats>(row.scores + key) * row.scale;
    if (row.keyScales)
      scores *= load<V, Floats>(row.keyScales + key);
    if (row.cap != 0)
      scores = capScores<V>(scores, row.cap);
    if (row.bias)
      scores = addBias(scores, load<V, Floats>(row.bias + key));
    scores = laneNumbers<V>() < int32_t(count) ? scores
                                               : splat<V>(-__builtin_inff());
    store<V>(row.scores + key, scores);
    maxima = V::max(scores, maxima);
  });
  SoftmaxPart part = {kLowestMaximum, 0};
  for (int lane = 0; lane < V::kLanes; ++lane)
    part.maximum = maxima[lane] > part.maximum ? maxima[lane] : part.maximum;

  Floats totals = {};
  for (int64_t key = 0; key < row.keys; key += V::kLanes) {
    Floats weights =
        expOfNegative<V>(load<V, Floats>(row.scores + key) - part.maximum);
    totals += weights;
    if (row.valueScales)
      weights *= load<V, Floats>(row.valueScales + key);
    store<V>(row.scores + key, weights);
  }
  for (int lane = 0; lane < V::kLanes; ++lane)
    part.total += totals[lane];
  return part;
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_SOFTMAXKERNELS_H

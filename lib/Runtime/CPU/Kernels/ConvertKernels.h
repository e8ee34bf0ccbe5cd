//===- ConvertKernels.h - Quantizing and dequantizing -----------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_CONVERTKERNELS_H
#define QRT_CPU_KERNELS_CONVERTKERNELS_H

#include "CPU/Kernels/Vector.h"

namespace qrt::cpu {

template <typename V>
void stageBytes(const char *input, char *output, int64_t size, int32_t flip) {
  using Activation = typename V::Activation;
  constexpr int kWidth = V::kBytes / sizeof(Activation);
  forEachVector<kWidth>(size, [&](int64_t index,
                                  int64_t count) QRT_INLINE_BODY {
    auto bytes =
        load<V, Vector<uint8_t, kWidth>>(input + index, count) ^ uint8_t(flip);
    store<V>(output + index * sizeof(Activation),
             __builtin_convertvector(bytes, Vector<Activation, kWidth>),
             count * sizeof(Activation));
  });
}

template <typename V>
void quantize(const float *input, char *output, int64_t size, Encoder encoder) {
  for (; size >= 4 * V::kLanes; size -= 4 * V::kLanes) {
    typename V::Floats values[4];
    QRT_UNROLL
    for (int v = 0; v < 4; ++v, input += V::kLanes)
      values[v] = load<V, typename V::Floats>(input);
    storeEncodedFour<V>(output, values, encoder);
    output += 4 * V::kLanes;
  }
  forEachVector<V::kLanes>(size, [&](int64_t index,
                                     int64_t count) QRT_INLINE_BODY {
    auto value = load<V, typename V::Floats>(input + index, count * kWordBytes);
    storeEncoded<V>(output + index, value, count, encoder);
  });
}

template <typename V>
void dequantize(const char *input, float *output, int64_t size,
                Decoder decoder) {
  forEachVector<V::kLanes>(
      size, [&](int64_t index, int64_t count) QRT_INLINE_BODY {
        store<V>(output + index, loadDecoded<V>(input + index, count, decoder),
                 count * kWordBytes);
      });
}

/// The largest magnitude; NaN if there is one. Magnitudes order like their
/// bits, with NaN above infinity.
template <typename V>
float findLargestMagnitude(const float *input, int64_t size) {
  using Ints = typename V::Ints;
  Ints lanes = {};
  forEachVector<V::kLanes>(size, [&](int64_t index,
                                     int64_t count) QRT_INLINE_BODY {
    Ints bits = load<V, Ints>(input + index, count * kWordBytes) & INT32_MAX;
    lanes = bits > lanes ? bits : lanes;
  });
  int32_t largest = 0;
  for (int lane = 0; lane < V::kLanes; ++lane)
    largest = lanes[lane] > largest ? lanes[lane] : largest;
  return load<V, float>(&largest);
}

template <typename V>
float quantizeRow(const float *input, char *output, int64_t size) {
  // Keeps the scale of a row of zeros, and products with it, normal.
  constexpr float kSmallestScale = 0x1p-100f;
  float scale = findLargestMagnitude<V>(input, size) / 127;
  if (!__builtin_isfinite(scale))
    scale = __builtin_nanf("");
  else if (scale < kSmallestScale)
    scale = kSmallestScale;
  quantize<V>(input, output, size, {1 / scale, -127, 127, 0});
  return scale;
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_CONVERTKERNELS_H

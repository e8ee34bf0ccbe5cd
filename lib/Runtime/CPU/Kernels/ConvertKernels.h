//===- ConvertKernels.h - Element-wise conversions --------------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_CONVERTKERNELS_H
#define QRT_CPU_KERNELS_CONVERTKERNELS_H

#include "CPU/Kernels/Vector.h"

namespace qrt::cpu {

template <typename V, int Bytes>
QRT_INLINE void quantizeTo(const float *input, char *output, int64_t size,
                           Encoder encoder) {
  for (; size >= 4 * V::kLanes; size -= 4 * V::kLanes) {
    typename V::Floats values[4];
    QRT_UNROLL
    for (int v = 0; v < 4; ++v, input += V::kLanes)
      values[v] = load<V, typename V::Floats>(input);
    storeEncoded<V, Bytes>(output, values, V::kLanes, encoder);
    output += 4 * V::kLanes * Bytes;
  }
  forEachVector<V::kLanes>(size, [&](int64_t index,
                                     int64_t count) QRT_INLINE_BODY {
    auto value = load<V, typename V::Floats>(input + index, count * kWordBytes);
    storeEncoded<V, Bytes, 1>(output + index * Bytes, {value}, count, encoder);
  });
}

template <typename V>
void quantize(const float *input, char *output, int64_t size, Encoder encoder) {
  if (encoder.bytes == 1)
    quantizeTo<V, 1>(input, output, size, encoder);
  else
    quantizeTo<V, 2>(input, output, size, encoder);
}

template <typename V, int Bytes>
void dequantizeFrom(const char *input, float *output, int64_t size,
                    Decoder decoder) {
  forEachVector<V::kLanes>(
      size, [&](int64_t index, int64_t count) QRT_INLINE_BODY {
        store<V>(output + index,
                 loadDecoded<V, Bytes>(input + index * Bytes, count, decoder),
                 count * kWordBytes);
      });
}

template <typename V>
void dequantize(const char *input, float *output, int64_t size,
                Decoder decoder) {
  if (decoder.bytes == 1)
    dequantizeFrom<V, 1>(input, output, size, decoder);
  else
    dequantizeFrom<V, 2>(input, output, size, decoder);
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
QRT_INLINE float findRowScale(float largest) {
  // Keeps the scale of a row of zeros, and products with it, normal.
  constexpr float kSmallestScale = 0x1p-100f;
  float scale = largest / 127;
  if (!__builtin_isfinite(scale))
    return __builtin_nanf("");
  return scale < kSmallestScale ? kSmallestScale : scale;
}

/// Each step runs for all rows, since one short row would wait for each.
template <typename V>
void quantizeRows(const float *input, int64_t rows, int64_t size, char *output,
                  int64_t stride, float *scales) {
  for (int64_t row = 0; row < rows; ++row)
    scales[row] = findLargestMagnitude<V>(input + row * size, size);
  for (int64_t row = 0; row < rows; ++row)
    scales[row] = findRowScale<V>(scales[row]);
  for (int64_t row = 0; row < rows; ++row)
    quantizeTo<V, 1>(input + row * size, output + row * stride, size,
                     {1, 0, scales[row], 1 / scales[row], -127, 127, 0});
}

template <typename V>
void lookup(const char *input, char *output, int64_t size, const char *shared) {
  // Stores to the output cannot alias this copy, so it may stay in registers.
  char table[kTableBytes];
  __builtin_memcpy(table, shared, kTableBytes);
  forEachVector<V::kBytes>(
      size, [&](int64_t index, int64_t count) QRT_INLINE_BODY {
        V::lookup(input + index, output + index, count, table);
      });
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_CONVERTKERNELS_H

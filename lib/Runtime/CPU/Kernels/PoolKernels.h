//===- PoolKernels.h - Max and average pooling ------------------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_POOLKERNELS_H
#define QRT_CPU_KERNELS_POOLKERNELS_H

#include "CPU/Kernels/Vector.h"

namespace qrt::cpu {

/// The pixels of one window that are not padding.
template <typename V>
class PoolWindow {
public:
  PoolWindow(const PoolRow &row, int64_t outputX, int64_t elementBytes)
      : row(row) {
    const PoolColumns &x = row.x;
    int64_t first = outputX * x.stride - x.padBefore;
    int64_t last = first + (x.kernel - 1) * x.dilation;
    if (first < 0)
      first += (x.dilation - 1 - first) / x.dilation * x.dilation;
    if (last >= x.input)
      last = x.input - 1;
    if (first > last)
      return;
    int64_t pixelBytes = row.channels * elementBytes;
    begin = first * pixelBytes;
    end = (last + 1) * pixelBytes;
    step = (x.dilation < x.input ? x.dilation : x.input) * pixelBytes;
  }

  /// Visits the address `shift` bytes into each pixel, row by row.
  template <typename Visit>
  QRT_INLINE void forEachPixel(int64_t shift, Visit visit) const {
    for (int64_t y = 0; y < row.rowCount; ++y)
      for (int64_t offset = begin; offset < end; offset += step)
        visit(row.input + y * row.rowStride + shift + offset);
  }

private:
  const PoolRow &row;
  int64_t begin = 0, end = 0, step = 0;
};

template <typename V, typename T>
void maxPoolAs(const PoolRow row, T lowest) {
  using Values = Vector<T, V::kBytes / sizeof(T)>;
  constexpr bool kIsFloat = sizeof(T) == sizeof(float);
  int64_t pixelBytes = row.channels * sizeof(T);
  for (int64_t x = 0; x < row.x.output; ++x) {
    PoolWindow<V> window(row, x, sizeof(T));
    forEachVector<V::kBytes>(
        pixelBytes, [&](int64_t shift, int64_t bytes) QRT_INLINE_BODY {
          // NaN is tracked apart, to keep each chain of dependent steps short.
          Values best = lowest - Values{};
          typename V::Ints isNaN = {};
          window.forEachPixel(shift, [&](const char *address) QRT_INLINE_BODY {
            Values value = load<V, Values>(address, bytes);
            best = value > best ? value : best;
            if constexpr (kIsFloat)
              isNaN |= value != value; // NOLINT(misc-redundant-expression)
          });
          // All bits set is a NaN.
          store<V>(row.output + x * pixelBytes + shift,
                   (typename V::Ints)best | isNaN, bytes);
        });
  }
}

template <typename V>
void maxPool(const PoolRow &row) {
  if (row.inputType == QRT_F32)
    maxPoolAs<V, float>(row, -__builtin_inff());
  else if (row.inputType == QRT_I8)
    maxPoolAs<V, int8_t>(row, INT8_MIN);
  else if (row.inputType == QRT_U8)
    maxPoolAs<V, uint8_t>(row, 0);
  else if (row.inputType == QRT_I16)
    maxPoolAs<V, int16_t>(row, INT16_MIN);
  else
    maxPoolAs<V, uint16_t>(row, 0);
}

template <typename V>
QRT_INLINE typename V::Floats sumFloats(const PoolWindow<V> &window,
                                        int64_t channel, int64_t count) {
  typename V::Floats sum = {};
  window.forEachPixel(
      channel * kWordBytes, [&](const char *address) QRT_INLINE_BODY {
        sum += load<V, typename V::Floats>(address, count * kWordBytes);
      });
  return sum;
}

/// float(sum(q - zero point)), summed exactly in `Sum`.
template <typename V, int Bytes, typename Sum>
QRT_INLINE typename V::Floats sumCentered(const PoolWindow<V> &window,
                                          int64_t channel, int64_t count,
                                          const Decoder &decoder) {
  using Sums = Vector<Sum, V::kLanes>;
  Sums sum = {};
  window.forEachPixel(
      channel * Bytes, [&](const char *address) QRT_INLINE_BODY {
        sum += __builtin_convertvector(
            loadCentered<V, Bytes>(address, count, decoder), Sums);
      });
  return __builtin_convertvector(sum, typename V::Floats);
}

template <typename V, int Bytes>
void averagePoolFrom(const PoolRow row) {
  constexpr int64_t kSafeTerms =
      INT32_MAX / (Bytes == 1 ? UINT8_MAX : UINT16_MAX);
  bool fitsInt32 =
      row.rowCount == 0 || row.x.kernel <= kSafeTerms / row.rowCount;
  float multiplier = row.decoder.scale / row.divisor;
  for (int64_t x = 0; x < row.x.output; ++x) {
    PoolWindow<V> window(row, x, Bytes);
    forEachVector<V::kLanes>(row.channels, [&](int64_t channel,
                                               int64_t count) QRT_INLINE_BODY {
      typename V::Floats y;
      if constexpr (Bytes == kWordBytes)
        y = sumFloats<V>(window, channel, count) / row.divisor;
      else if (fitsInt32)
        y = sumCentered<V, Bytes, int32_t>(window, channel, count,
                                           row.decoder) *
            multiplier;
      else
        y = sumCentered<V, Bytes, int64_t>(window, channel, count,
                                           row.decoder) *
            multiplier;

      int64_t index = x * row.channels + channel;
      if (row.outputType == QRT_F32)
        store<V>(row.output + index * kWordBytes, y, count * kWordBytes);
      else if (row.encoder.bytes == 1)
        storeEncoded<V, 1, 1>(row.output + index, {y}, count, row.encoder);
      else
        storeEncoded<V, 2, 1>(row.output + index * 2, {y}, count, row.encoder);
    });
  }
}

template <typename V>
void averagePool(const PoolRow &row) {
  if (row.inputType == QRT_F32)
    averagePoolFrom<V, kWordBytes>(row);
  else if (row.decoder.bytes == 1)
    averagePoolFrom<V, 1>(row);
  else
    averagePoolFrom<V, 2>(row);
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_POOLKERNELS_H

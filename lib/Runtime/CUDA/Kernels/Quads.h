//===- Quads.h - Four elements of a tensor at a time ------------*- C++ -*-===//

#ifndef QRT_CUDA_KERNELS_QUADS_H
#define QRT_CUDA_KERNELS_QUADS_H

#include "CUDA/Kernels/Launch.h"
#include "Common/Encoding.h"

#include <cmath>

namespace qrt::cuda {

constexpr int kQuad = 4;

/// `Count` values that move in one instruction.
template <typename T, int Count>
struct alignas(sizeof(T) * Count) Vector {
  QRT_DEVICE T &operator[](int index) { return values[index]; }
  QRT_DEVICE T operator[](int index) const { return values[index]; }
  T values[Count];
};
using Words = Vector<uint32_t, kQuad>;
using Floats = Vector<float, kQuad>;

/// How many elements the quad at `first` has, in a run of `size`.
QRT_DEVICE int quadSize(int64_t first, int64_t size) {
  return int(lesser<int64_t>(size - first, kQuad));
}

template <typename T>
QRT_DEVICE bool isWholeVector(const T *address, int count) {
  return count == kQuad &&
         reinterpret_cast<uintptr_t>(address) % (kQuad * sizeof(T)) == 0;
}

template <typename T>
QRT_DEVICE Words loadBitsAs(const void *data, int64_t index, int count) {
  const T *address = static_cast<const T *>(data) + index;
  Words bits;
  if (isWholeVector(address, count)) {
    auto vector = loadVector<Vector<T, kQuad>>(address);
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i)
      bits[i] = vector[i];
    return bits;
  }
  QRT_UNROLLED
  for (int i = 0; i < kQuad; ++i)
    bits[i] = i < count ? address[i] : 0;
  return bits;
}

/// Stores the low bits of each word, at an aligned address.
template <typename T>
QRT_DEVICE void storeQuad(T *address, const Words &bits, bool isWanted = true) {
  constexpr uint32_t kLowBytes = 0x0040, kLowHalves = 0x5410;
  if constexpr (sizeof(T) == 1) {
    uint32_t word[1] = {pickBytes(pickBytes(bits[0], bits[1], kLowBytes),
                                  pickBytes(bits[2], bits[3], kLowBytes),
                                  kLowHalves)};
    storeWords(address, word, isWanted);
  } else if constexpr (sizeof(T) == 2) {
    uint32_t pairs[2] = {(bits[0] & 0xffff) | bits[1] << 16,
                         (bits[2] & 0xffff) | bits[3] << 16};
    storeWords(address, pairs, isWanted);
  } else {
    storeWords(address, bits.values, isWanted);
  }
}

template <typename T>
QRT_DEVICE void storeBitsAs(void *data, int64_t index, int count, Words bits) {
  T *address = static_cast<T *>(data) + index;
  if (isWholeVector(address, count))
    return storeQuad(address, bits);
  QRT_UNROLLED
  for (int i = 0; i < kQuad; ++i)
    if (i < count)
      address[i] = T(bits[i]);
}

QRT_DEVICE int bytesOf(qrt_dtype dtype) {
  return dtype == QRT_F32 ? 4 : dtype == QRT_I8 || dtype == QRT_U8 ? 1 : 2;
}

QRT_DEVICE bool isFloat(qrt_dtype dtype) {
  return dtype == QRT_F32 || dtype == QRT_F16 || dtype == QRT_BF16;
}

/// The bits of `count` elements from `index` on, then zeros.
QRT_DEVICE Words loadBits(const void *data, int bytes, int64_t index,
                          int count) {
  if (bytes == 1)
    return loadBitsAs<uint8_t>(data, index, count);
  if (bytes == 2)
    return loadBitsAs<uint16_t>(data, index, count);
  return loadBitsAs<uint32_t>(data, index, count);
}

QRT_DEVICE void storeBits(void *data, int bytes, int64_t index, int count,
                          Words bits) {
  if (bytes == 1)
    storeBitsAs<uint8_t>(data, index, count, bits);
  else if (bytes == 2)
    storeBitsAs<uint16_t>(data, index, count, bits);
  else
    storeBitsAs<uint32_t>(data, index, count, bits);
}

/// The value of an f32, f16 or bf16.
QRT_DEVICE float widenFloat(uint32_t bits, qrt_dtype dtype) {
  return dtype == QRT_F16 ? widenHalf(uint16_t(bits))
                          : floatOf(dtype == QRT_BF16 ? bits << 16 : bits);
}

/// q - zero point.
QRT_DEVICE int32_t center(uint32_t bits, const Decoder &decoder) {
  // The sign extension leaves a byte as it is.
  return (int16_t(bits) ^ decoder.flip) - decoder.zeroPoint;
}

/// float(q - zero point) * scale. An unsigned number in the low bits of the
/// float 2^23 adds itself to it, which is cheaper than a conversion.
QRT_DEVICE float decodeReal(uint32_t bits, const Decoder &decoder) {
  int32_t shift = decoder.bytes == 1 ? 0 : 0x8000;
  uint32_t toFloat = bitsOf(0x1p23f) | uint16_t(decoder.flip ^ shift);
  float zero = 0x1p23f + float(decoder.zeroPoint + shift);
  return (floatOf(bits ^ toFloat) - zero) * decoder.scale;
}

/// `count` values of f32, f16 or bf16, then zeros.
QRT_DEVICE Floats loadReals(const void *data, qrt_dtype dtype, int64_t index,
                            int count) {
  Words bits = loadBits(data, bytesOf(dtype), index, count);
  Floats reals;
  QRT_UNROLLED
  for (int i = 0; i < kQuad; ++i)
    reals[i] = widenFloat(bits[i], dtype);
  return reals;
}

/// NaN passes through.
QRT_DEVICE float clampReal(float value, float low, float high) {
  value = low > value ? low : value;
  return high < value ? high : value;
}

/// `count` floats of an optional array, or else copies of `fallback`.
QRT_DEVICE Floats loadOr(const float *data, int64_t index, int count,
                         float fallback) {
  if (!data)
    return {{fallback, fallback, fallback, fallback}};
  return loadReals(data, QRT_F32, index, count);
}

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_QUADS_H

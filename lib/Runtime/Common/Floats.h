//===- Floats.h - f16 and bf16 on the host ----------------------*- C++ -*-===//
//
// The compiler uses these conversions too, so they need no library.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_COMMON_FLOATS_H
#define QRT_COMMON_FLOATS_H

#include "qrt/qrt.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace qrt {

inline uint32_t bitsOfFloat(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof(bits));
  return bits;
}

inline float floatOfBits(uint32_t bits) {
  float value;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

inline float floatOfHalf(uint32_t bits) {
  // The product moves the exponent's bias from 15 to 127, for subnormals too.
  uint32_t magnitude =
      bitsOfFloat(floatOfBits((bits & 0x7fff) << 13) * 0x1p112f);
  uint32_t nonFinite = (bits & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
  return floatOfBits((bits & 0x8000) << 16 | magnitude | nonFinite);
}

inline float floatOfBFloat(uint32_t bits) { return floatOfBits(bits << 16); }

/// The bits of the nearest number of a small IEEE type, with ties to even.
template <int ExponentBits, int FractionBits>
uint16_t narrowDouble(double value) {
  constexpr int kBias = (1 << (ExponentBits - 1)) - 1;
  constexpr int kQuietNan = ((2 << ExponentBits) - 1) << (FractionBits - 1);
  int sign = int(std::signbit(value)) << (ExponentBits + FractionBits);
  if (std::isnan(value))
    return uint16_t(sign | kQuietNan);
  // The first power of two beyond the type has the bits of infinity.
  double magnitude = std::min(std::abs(value), std::ldexp(2.0, kBias));
  int exponent = std::max(std::ilogb(magnitude), 1 - kBias);
  // The significand's leading bit adds 1 to the exponent's field.
  auto significand =
      int(std::rint(std::ldexp(magnitude, FractionBits - exponent)));
  return uint16_t(sign |
                  (((exponent + kBias - 1) << FractionBits) + significand));
}

inline uint16_t halfOfDouble(double value) {
  return narrowDouble<5, 10>(value);
}

inline uint16_t bfloatOfDouble(double value) {
  return narrowDouble<8, 7>(value);
}

/// Widens `count` elements of an f32, f16 or bf16 tensor, from `first` on.
inline void readFloats(const qrt_tensor &tensor, int64_t first, int64_t count,
                       float *values) {
  const auto *halves = static_cast<const uint16_t *>(tensor.data);
  if (tensor.dtype == QRT_F32)
    for (int64_t index = 0; index < count; ++index)
      values[index] = static_cast<const float *>(tensor.data)[first + index];
  else if (tensor.dtype == QRT_F16)
    for (int64_t index = 0; index < count; ++index)
      values[index] = floatOfHalf(halves[first + index]);
  else
    for (int64_t index = 0; index < count; ++index)
      values[index] = floatOfBFloat(halves[first + index]);
}

} // namespace qrt

#endif // QRT_COMMON_FLOATS_H

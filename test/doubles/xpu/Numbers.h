//===- Numbers.h - The XPU double's conversions -----------------*- C++ -*-===//

#ifndef QRT_DOUBLE_XPU_NUMBERS_H
#define QRT_DOUBLE_XPU_NUMBERS_H

#include <xpu/xdnn.h>

#include <cmath>

namespace qrt::test::xpu {

inline float decodeHalf(int bits, int digits, int bias) {
  int exponent = (bits & 0x7fff) >> digits, fraction = bits % (1 << digits);
  float magnitude = exponent == 2 * bias + 1 ? (fraction ? NAN : INFINITY)
                    : exponent == 0
                        ? std::ldexp(float(fraction), 1 - bias - digits)
                        : std::ldexp(float(fraction + (1 << digits)),
                                     exponent - bias - digits);
  return bits & 0x8000 ? -magnitude : magnitude;
}

inline float toFloat(float16 value) { return decodeHalf(value.bits, 10, 15); }
inline float toFloat(bfloat16 value) { return decodeHalf(value.bits, 7, 127); }
inline float toFloat(float value) { return value; }

/// To nearest, ties to even; too large a value gives infinity.
inline float16 toHalf(float value) {
  int sign = std::signbit(value) ? 0x8000 : 0;
  float magnitude = std::fabs(value);
  if (!(magnitude < 65520))
    return {uint16_t(sign | (std::isnan(value) ? 0x7e00 : 0x7c00))};
  int exponent = std::ilogb(std::fmax(magnitude, 0x1p-14f));
  int steps = int(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return {uint16_t(sign | (((exponent + 14) << 10) + steps))};
}

/// The code in [-limit, limit] of `value`, where `maximum` has the code
/// `limit`.
inline int toCode(float value, float maximum, float limit) {
  float factor = limit / maximum;
  if (std::isinf(factor))
    return int(value < 0 ? -limit : limit);
  // NaN saturates too.
  return int(
      std::nearbyint(std::fmax(std::fmin(value * factor, limit), -limit)));
}

/// The value of a max pointer, all of whose `slots` must hold it.
inline float readMaximum(const float *maxptr, int slots) {
  for (int slot = 1; slot < slots; ++slot)
    if (maxptr[slot] != maxptr[0])
      return NAN;
  return maxptr[0];
}

} // namespace qrt::test::xpu

#endif // QRT_DOUBLE_XPU_NUMBERS_H

//===- Floats.h - Reading f32, f16 and bf16 on the host ---------*- C++ -*-===//

#ifndef QRT_COMMON_FLOATS_H
#define QRT_COMMON_FLOATS_H

#include "qrt/qrt.h"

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
      values[index] = floatOfBits(uint32_t(halves[first + index]) << 16);
}

} // namespace qrt

#endif // QRT_COMMON_FLOATS_H

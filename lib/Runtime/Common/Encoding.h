//===- Encoding.h - Encodings as kernels take them --------------*- C++ -*-===//

#ifndef QRT_COMMON_ENCODING_H
#define QRT_COMMON_ENCODING_H

#include "qrt/qrt.h"

namespace qrt {

/// The entries of a lookup table.
constexpr int kTableBytes = 256;

/// real = float((q ^ flip) - zeroPoint) * scale, with q read as u8 or i16.
/// Flipping the top bit maps i8 onto u8 and u16 onto i16, and `zeroPoint` is
/// shifted likewise.
struct Decoder {
  int32_t bytes;
  int32_t flip;
  int32_t zeroPoint;
  float scale;
};

/// q = roundeven(clamp(real * inverseScale, low, high)) + zeroPoint, or as the
/// flags in `rounding` say.
struct Encoder {
  int32_t bytes;
  int32_t rounding;
  float scale;
  float inverseScale;
  float low;
  float high;
  int32_t zeroPoint;
};

/// A qrt_epilogue in the form that kernels use.
struct Epilogue {
  qrt_dtype residualType;
  Decoder residual;
  qrt_dtype outputType;
  /// For integer output; it includes the clamp.
  Encoder output;
  /// For float output.
  float clampMin;
  float clampMax;
  bool turnsNanToMin;
};

// Encodings that are not quantized give all zeros.
Decoder makeDecoder(const qrt_encoding &encoding);
Encoder makeEncoder(const qrt_encoding &encoding, int32_t rounding);

Epilogue makeEpilogue(const qrt_epilogue &epilogue, int32_t rounding);

/// The largest |q - zero point| of any value of a quantized encoding's type.
int64_t largestCentered(const qrt_encoding &encoding);

} // namespace qrt

#endif // QRT_COMMON_ENCODING_H

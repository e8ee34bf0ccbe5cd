//===- Encoding.h - Encodings as kernels take them --------------*- C++ -*-===//

#ifndef QRT_CPU_ENCODING_H
#define QRT_CPU_ENCODING_H

#include "CPU/Kernels/Kernels.h"

namespace qrt::cpu {

// Encodings that are not quantized give all zeros.
Decoder makeDecoder(const qrt_encoding &encoding);
Encoder makeEncoder(const qrt_encoding &encoding, int32_t rounding);

Epilogue makeEpilogue(const qrt_epilogue &epilogue, int32_t rounding);

/// The largest |q - zero point| of any value of a quantized encoding's type.
int64_t largestCentered(const qrt_encoding &encoding);

} // namespace qrt::cpu

#endif // QRT_CPU_ENCODING_H

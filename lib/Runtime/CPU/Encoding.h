//===- Encoding.h - Encodings as kernels take them --------------*- C++ -*-===//

#ifndef QRT_CPU_ENCODING_H
#define QRT_CPU_ENCODING_H

#include "CPU/Kernels/Kernels.h"

namespace qrt::cpu {

// Encodings other than i8 and u8 give all zeros.
Decoder makeDecoder(const qrt_encoding &encoding);
Encoder makeEncoder(const qrt_encoding &encoding);

Epilogue makeEpilogue(const qrt_epilogue &epilogue);

} // namespace qrt::cpu

#endif // QRT_CPU_ENCODING_H

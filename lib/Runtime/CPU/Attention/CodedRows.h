//===- CodedRows.h - Rows of a quantized key-value cache --------*- C++ -*-===//
//
// qrt/qrt.h defines the format. Its Hadamard matrix spreads a few large
// channels over all of a row's codes. H is symmetric and H * H = n, so a kernel
// can rotate its queries and its result instead of each key and value.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_ATTENTION_CODEDROWS_H
#define QRT_CPU_ATTENTION_CODEDROWS_H

#include "Common/Checker.h"

namespace qrt::cpu {

constexpr int64_t kRowScaleBytes = sizeof(float);

inline int64_t hadamardOrder(int64_t width) { return width & -width; }

/// Checks the number of bits, and the numbers in a row.
qrt_status checkCodedRow(const Checker &check, int32_t bits, int64_t width);

} // namespace qrt::cpu

#endif // QRT_CPU_ATTENTION_CODEDROWS_H

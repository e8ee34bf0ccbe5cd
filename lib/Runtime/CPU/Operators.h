//===- Operators.h - The CPU's operators without weights --------*- C++ -*-===//
//
// Common/OperatorEntryPoints.inc calls these, once it has checked the
// arguments.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_OPERATORS_H
#define QRT_CPU_OPERATORS_H

#include "CPU/Context.h"
#include "Common/CallChecks.h"

namespace qrt::cpu {

/// The output is not empty.
qrt_status runMatmul(Context &context, const Matmul &matmul);
qrt_status runPooling(Context &context, const Pooling &pooling);

qrt_status quantize(Context &context, const float *input, char *output,
                    int64_t size, const Encoder &encoder);
qrt_status dequantize(Context &context, const char *input, float *output,
                      int64_t size, const Decoder &decoder);
qrt_status quantizeRows(Context &context, const float *input, char *output,
                        float *scales, int64_t rows, int64_t width);
qrt_status quantizeColumns(Context &context, const qrt_tensor &weight,
                           char *codes, float *scales);
qrt_status lookup(Context &context, const char *input, const uint8_t *table,
                  char *output, int64_t size);

} // namespace qrt::cpu

#endif // QRT_CPU_OPERATORS_H

//===- Convert.h - Element-wise conversions ---------------------*- C++ -*-===//

#ifndef QRT_CUDA_KERNELS_CONVERT_H
#define QRT_CUDA_KERNELS_CONVERT_H

#include "CUDA/Context.h"
#include "Common/Encoding.h"

namespace qrt::cuda {

qrt_status quantize(Context &context, const float *input, void *output,
                    int64_t count, const Encoder &encoder);
qrt_status dequantize(Context &context, const void *input, float *output,
                      int64_t count, const Decoder &decoder);
qrt_status quantizeRows(Context &context, const float *input, void *output,
                        float *scales, int64_t rows, int64_t width);
qrt_status quantizeColumns(Context &context, const qrt_tensor &weight,
                           void *codes, float *scales);
qrt_status lookup(Context &context, const void *input, const uint8_t *table,
                  void *output, int64_t count);

/// The handle of some kernel, to ask CUDA how the library was compiled.
const void *sampleKernel();

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_CONVERT_H

//===- Windows.h - Pooling and depthwise convolution ------------*- C++ -*-===//

#ifndef QRT_CUDA_KERNELS_WINDOWS_H
#define QRT_CUDA_KERNELS_WINDOWS_H

#include "CUDA/Kernels/Finish.h"
#include "Common/Window.h"

namespace qrt::cuda {

/// A window that slides over each channel alone.
struct WindowJob {
  Geometry geometry;
  const void *input;
  qrt_dtype inputType;
  Decoder decoder;
  Results results;
};

/// Reads only `output` of the results.
qrt_status maxPool(Context &context, const WindowJob &job);
qrt_status averagePool(Context &context, const WindowJob &job, float divisor);

/// `weights` are f32 or i16 [tap][channel]. The corrections are only the bias.
qrt_status convolveDepthwise(Context &context, const WindowJob &job,
                             const void *weights, const ColumnTerms &terms,
                             bool fitsInt32);

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_WINDOWS_H

//===- Operands.h - Tensors in the form that cuBLASLt takes -----*- C++ -*-===//
//
// The library multiplies signed bytes. So an integer q becomes q' = q - offset,
// held in one plane of them or in two: q' = plane 0 + 256 * plane 1.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CUDA_KERNELS_OPERANDS_H
#define QRT_CUDA_KERNELS_OPERANDS_H

#include "CUDA/Context.h"
#include "Common/Window.h"

namespace qrt::cuda {

inline int countPlanes(qrt_dtype dtype) { return isShortType(dtype) ? 2 : 1; }

inline int32_t planeOffset(qrt_dtype dtype) {
  return dtype == QRT_I8 ? 0 : dtype == QRT_U16 ? 128 + 32768 : 128;
}

/// A batch of matrices whose rows are the windows of an image. A plain matrix
/// has windows of one pixel. Strides count elements.
struct Operand {
  int64_t depth() const { return y.kernel * x.kernel * channels; }
  /// Whether each pixel is whole pieces of `elements`, aligned to 16 bytes.
  bool hasWholePieces(int64_t elements) const {
    return channelStride == 1 && isAligned(data, 16) &&
           channels % elements == 0 && pixelStride % elements == 0 &&
           batchStride % elements == 0;
  }

  const void *data = nullptr;
  qrt_dtype dtype = QRT_F32;
  /// The value of padding pixels.
  int32_t zeroPoint = 0;
  int64_t batch = 1, rows = 0, channels = 0;
  Axis y, x;
  int64_t batchStride = 0, pixelStride = 0, channelStride = 1;
};

/// [batch][planes][rows][depth], with zeros past the operand's rows and depth.
struct StagedOperand {
  void *data;
  int64_t rows, depth;
};

/// Stages the rows of `operand` from `firstRow` on.
qrt_status stageOperand(Context &context, const Operand &operand,
                        int64_t firstRow, const StagedOperand &staged);

/// sums[batch][row] = factor * sum(q') + constant, for an integer operand.
qrt_status sumRows(Context &context, const Operand &operand,
                   const StagedOperand &staged, int64_t factor,
                   int64_t constant, int64_t *sums);

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_OPERANDS_H

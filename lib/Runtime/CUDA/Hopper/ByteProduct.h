//===- ByteProduct.h - int8 products with their epilogue --------*- C++ -*-===//

#ifndef QRT_CUDA_HOPPER_BYTEPRODUCT_H
#define QRT_CUDA_HOPPER_BYTEPRODUCT_H

#include "CUDA/Hopper/TensorMap.h"
#include "CUDA/Hopper/Tiling.h"
#include "CUDA/Kernels/Finish.h"
#include "CUDA/Kernels/Operands.h"

namespace qrt::cuda {

constexpr int kByteTileRows = 128;
/// Sums reach the epilogue through shared memory, this many columns at a time.
constexpr int kSliceColumns = 64;
constexpr int kSliceBytes = kByteTileRows * kSliceColumns * sizeof(int32_t);

/// A window's taps each get a bit of one word.
constexpr int kMostWindowTaps = 32;

/// n / value = n * reciprocal >> 31, while n * value is below 2^31.
struct SmallDivisor {
  uint32_t value, reciprocal;
};

/// An Axis in 32 bits.
struct WindowAxis {
  int32_t input, kernel, stride, dilation, padBefore;
  uint32_t output, tapBytes;
};

/// An Operand that the kernel can gather, in 32 bits.
struct Windows {
  const char *data;
  int32_t count, pixelBytes, groupBytes;
  WindowAxis y, x;
  /// The pieces of 16 bytes in a tap, and the taps in a line of the window.
  SmallDivisor tapPieces, lineTaps;
  /// The zero point in each byte.
  uint32_t padding;
};

/// What the kernel takes.
struct ByteJob {
  TensorMap lhs, rhs;
  /// Stands in for `lhs` if it has data.
  Windows windows;
  Finishing finishing;
  /// The rows that `lhs` fills of a tile.
  int32_t lhsRows;
  /// A step is kTileRowBytes of K.
  int32_t steps, slots, cluster;
  /// A cluster's tiles count as one.
  int32_t rowTiles, columnTiles, tiles;
};

qrt_status launchByteProduct(Context &context, const ByteJob &job, int columns,
                             int64_t blocks, int sharedBytes);

/// Whether the kernel can read the windows of `operand` where they lie.
bool canGather(const Operand &operand);

/// Finishes the i32 sums lhs * rhs'. The rows come from `windows` if it is not
/// null, and else from `lhs`.
qrt_status multiplyBytes(Context &context, const Operand *windows,
                         const StagedOperand &lhs, const StagedOperand &rhs,
                         const Finishing &finishing);

} // namespace qrt::cuda

#endif // QRT_CUDA_HOPPER_BYTEPRODUCT_H

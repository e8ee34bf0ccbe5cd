//===- Operands.cu - Tensors in the form that cuBLASLt takes --------------===//

#include "CUDA/Kernels/Operands.h"
#include "CUDA/Kernels/Quads.h"

using namespace qrt;
using namespace qrt::cuda;

namespace {
struct Staging {
  Operand operand;
  StagedOperand staged;
  int64_t firstRow, depth;
  /// Turns q into the bytes of its planes.
  uint32_t flip;
  /// Whether each piece is 16 aligned bytes of one pixel.
  bool isVectorized;
};

struct RowSums {
  const int8_t *data;
  int64_t count, rows, depth, factor, constant;
  int planes;
  int64_t *sums;
};

/// Walks along one row of an operand.
class Cursor {
public:
  QRT_DEVICE Cursor(const Operand &operand, int64_t matrix, int64_t row,
                    int64_t k)
      : operand(operand), base(matrix * operand.batchStride) {
    const Axis &y = operand.y, &x = operand.x;
    int64_t line = row / x.output, tap = k / operand.channels;
    image = line / y.output;
    channel = k - tap * operand.channels;
    tapX = tap % x.kernel;
    inputY = (line - image * y.output) * y.stride - y.padBefore +
             tap / x.kernel * y.dilation;
    left = (row - line * x.output) * x.stride - x.padBefore;
    locate();
  }

  /// The element's index, or -1 in padding.
  QRT_DEVICE int64_t index() const { return current; }

  QRT_DEVICE void advance() {
    if (++channel < operand.channels) {
      current += current < 0 ? 0 : operand.channelStride;
      return;
    }
    channel = 0;
    if (++tapX == operand.x.kernel) {
      tapX = 0;
      inputY += operand.y.dilation;
    }
    locate();
  }

private:
  QRT_DEVICE void locate() {
    int64_t inputX = left + tapX * operand.x.dilation;
    bool isInside = uint64_t(inputY) < uint64_t(operand.y.input) &&
                    uint64_t(inputX) < uint64_t(operand.x.input);
    current = -1;
    if (!isInside)
      return;
    int64_t pixel =
        (image * operand.y.input + inputY) * operand.x.input + inputX;
    current =
        base + pixel * operand.pixelStride + channel * operand.channelStride;
  }

  const Operand &operand;
  int64_t base, image, channel, tapX, inputY, left, current;
};
} // namespace

/// A thread writes a piece of 16 bytes in each plane.
template <typename T>
QRT_ITEM_KERNEL stageKernel(QRT_PARAMETER Staging p) {
  constexpr int kPlanes = sizeof(T) == 2 ? 2 : 1;
  constexpr int kStagedBytes = sizeof(T) / kPlanes;
  constexpr int kPiece = sizeof(Words) / kStagedBytes;
  constexpr int kPerWord = kPiece / kQuad;
  beginKernel();
  int64_t pieces = p.staged.depth / kPiece, rows = p.staged.rows;
  int64_t matrix = itemIndex() / (pieces * rows);
  int64_t item = itemIndex() - matrix * pieces * rows;
  if (matrix >= p.operand.batch)
    return;
  // Neighbouring threads read neighbouring elements.
  bool isTransposed = p.operand.channelStride != 1;
  int64_t minor = isTransposed ? rows : pieces;
  int64_t outer = item / minor, inner = item - outer * minor;
  int64_t row = isTransposed ? inner : outer;
  int64_t k = (isTransposed ? outer : inner) * kPiece;

  Words planes[kPlanes] = {};
  if (p.firstRow + row < p.operand.rows && k < p.depth) {
    const T *data = static_cast<const T *>(p.operand.data);
    Cursor cursor(p.operand, matrix, p.firstRow + row, k);
    if (kPlanes == 1 && p.isVectorized) {
      constexpr uint32_t kSpread = sizeof(T) == 1 ? 0x01010101 : 1;
      uint32_t padding = T(p.operand.zeroPoint) * kSpread;
      int64_t index = cursor.index();
      planes[0] = index < 0 ? Words{{padding, padding, padding, padding}}
                            : loadVector<Words>(data + index);
      QRT_UNROLLED
      for (int word = 0; word < kQuad; ++word)
        planes[0][word] ^= p.flip * kSpread;
    } else {
      QRT_UNROLLED
      for (int i = 0; i < kPiece; ++i, cursor.advance()) {
        if (k + i >= p.depth)
          break;
        int64_t index = cursor.index();
        uint32_t bits =
            (index < 0 ? T(p.operand.zeroPoint) : data[index]) ^ p.flip;
        QRT_UNROLLED
        for (int plane = 0; plane < kPlanes; ++plane)
          planes[plane][i / kPerWord] |=
              kPerWord == 1 ? bits
                            : (bits >> 8 * plane & 0xff) << 8 * (i % kPerWord);
      }
    }
  }
  QRT_UNROLLED
  for (int plane = 0; plane < kPlanes; ++plane)
    storeWords(
        static_cast<char *>(p.staged.data) +
            (((matrix * kPlanes + plane) * rows + row) * p.staged.depth + k) *
                kStagedBytes,
        planes[plane].values);
}

/// A warp for each row.
QRT_ITEM_KERNEL sumRowsKernel(QRT_PARAMETER RowSums p) {
  beginKernel();
  int64_t item = itemIndex() / kWarpLanes;
  int lane = threadIdx.x % kWarpLanes;
  if (item >= p.count)
    return;
  int64_t matrix = item / p.rows, row = item % p.rows, total = 0;
  for (int plane = 0; plane < p.planes; ++plane) {
    const int8_t *values =
        p.data + ((matrix * p.planes + plane) * p.rows + row) * p.depth;
    int32_t sum = 0;
    for (int64_t k = lane * kQuad; k < p.depth; k += kWarpLanes * kQuad) {
      auto quad = loadVector<Vector<int8_t, kQuad>>(values + k);
      sum += quad[0] + quad[1] + quad[2] + quad[3];
    }
    QRT_UNROLLED
    for (int mask = 1; mask < kWarpLanes; mask *= 2)
      sum += int32_t(shuffleXor(sum, mask));
    total += sum * (int64_t(1) << 8 * plane);
  }
  if (lane == 0)
    p.sums[item] = p.factor * total + p.constant;
}

qrt_status qrt::cuda::stageOperand(Context &context, const Operand &operand,
                                   int64_t firstRow,
                                   const StagedOperand &staged) {
  qrt_dtype dtype = operand.dtype;
  bool isReal = dtype == QRT_F32;
  int64_t piece = sizeof(Words) / (isReal ? sizeof(float) : 1);
  Staging staging = {operand, staged, firstRow, operand.depth(), 0, false};
  // Subtracting the offset flips the top bit of each unsigned byte.
  staging.flip = isReal ? 0 : planeOffset(dtype);
  staging.isVectorized = operand.hasWholePieces(piece);
  void (*kernel)(Staging) = stageKernel<uint32_t>;
  if (!isReal)
    kernel = isByteType(dtype) ? stageKernel<uint8_t> : stageKernel<uint16_t>;
  return launch(context, kernel,
                itemShape(operand.batch * staged.rows * (staged.depth / piece)),
                staging);
}

qrt_status qrt::cuda::sumRows(Context &context, const Operand &operand,
                              const StagedOperand &staged, int64_t factor,
                              int64_t constant, int64_t *sums) {
  int64_t count = operand.batch * staged.rows;
  return launch(context, sumRowsKernel, itemShape(count * kWarpLanes),
                {static_cast<const int8_t *>(staged.data), count, staged.rows,
                 staged.depth, factor, constant, countPlanes(operand.dtype),
                 sums});
}

//===- WindowCopier.h - A convolution's windows as tiles --------*- C++ -*-===//
//
// The copy engine could gather windows too, but it pads with 0 and not with a
// zero point.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CUDA_HOPPER_WINDOWCOPIER_H
#define QRT_CUDA_HOPPER_WINDOWCOPIER_H

#include "CUDA/Hopper/ByteProduct.h"
#include "CUDA/Hopper/Intrinsics.h"
#include "CUDA/Kernels/Quads.h"

namespace qrt::cuda {

/// The block's first warpgroup copies the windows straight into a tile. A warp
/// has 32 rows, and a thread the same piece of every fourth of them.
class WindowCopier {
public:
  QRT_DEVICE explicit WindowCopier(const Windows &windows) : windows(windows) {}

  /// Each lane places one window, and hands it to the lanes that copy it.
  QRT_DEVICE void moveTo(int matrix, int firstRow) {
    const WindowAxis &y = windows.y, &x = windows.x;
    unsigned row = lesser<int>(firstRow + threadIdx.x, windows.count - 1);
    unsigned line = row / x.output, image = line / y.output;
    int top = int(line % y.output) * y.stride - y.padBefore;
    int left = int(row % x.output) * x.stride - x.padBefore;
    int origin =
        ((int(image) * y.input + top) * x.input + left) * windows.pixelBytes +
        matrix * windows.groupBytes;
    uint32_t taps =
        findPresentTaps(y, top, findPresentTaps(x, left, 1, 1), x.kernel);
    QRT_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      origins[i] = shuffleFrom(origin, rowInWarp(i));
      presentTaps[i] = shuffleFrom(taps, rowInWarp(i));
    }
  }

  /// Past the last tap it stores padding, and the other operand has zeros.
  QRT_DEVICE void copy(char *tile, int step) const {
    unsigned piece = threadIdx.x % kRowPieces, k = step * kRowPieces + piece;
    unsigned tap = divide(k, windows.tapPieces);
    unsigned tapY = divide(tap, windows.lineTaps);
    unsigned offset =
        (k - tap * windows.tapPieces.value) * kPieceBytes +
        (tap - tapY * windows.lineTaps.value) * windows.x.tapBytes +
        tapY * windows.y.tapBytes;
    uint32_t bit = tap < kMostWindowTaps ? 1u << tap : 0;
    char *rows = tile + threadIdx.x / kWarpLanes * kWarpLanes * kTileRowBytes;
    QRT_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      // In two parts, so that two registers hold all addresses.
      unsigned row = rowInWarp(i % 2);
      char *target = rows + row * kTileRowBytes + (piece ^ row) * kPieceBytes +
                     i / 2 * 2 * kRowStep * kTileRowBytes;
      copyAsyncOrFill(target, windows.data + uint32_t(origins[i] + offset),
                      presentTaps[i] & bit, windows.padding);
    }
  }

private:
  static constexpr int kPieceBytes = sizeof(Words);
  static constexpr int kRowPieces = kTileRowBytes / kPieceBytes;
  static constexpr int kRowStep = kWarpLanes / kRowPieces;
  static constexpr int kRows = kWarpLanes / kRowStep;

  static QRT_DEVICE int rowInWarp(int i) {
    return i * kRowStep + threadIdx.x % kWarpLanes / kRowPieces;
  }

  static QRT_DEVICE unsigned divide(unsigned value, SmallDivisor divisor) {
    return unsigned(uint64_t(2 * value) * divisor.reciprocal >> 32);
  }

  /// `pattern`, shifted by `width` for each tap, where that is no padding.
  static QRT_DEVICE uint32_t findPresentTaps(const WindowAxis &axis, int first,
                                             uint32_t pattern, int width) {
    uint32_t taps = 0;
    QRT_ROLLED
    for (int tap = 0; tap < axis.kernel; ++tap)
      if (unsigned(first + tap * axis.dilation) < unsigned(axis.input))
        taps |= pattern << tap * width;
    return taps;
  }

  const Windows &windows;
  /// Where each row's window starts, and a bit for each tap that is no padding.
  uint32_t origins[kRows] = {}, presentTaps[kRows] = {};
};

} // namespace qrt::cuda

#endif // QRT_CUDA_HOPPER_WINDOWCOPIER_H

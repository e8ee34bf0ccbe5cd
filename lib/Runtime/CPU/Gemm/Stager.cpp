//===- Stager.cpp - The left operand of a product -------------------------===//

#include "CPU/Gemm/Stager.h"

#include <cstring>

using namespace qrt;
using namespace qrt::cpu;

/// A tile reads at most one vector past the band.
static constexpr int64_t kSlackBytes = kMaxLanes * kWordBytes;

static bool canReadInPlace(const Gemm &gemm) {
  const PanelLayout &layout = gemm.layout;
  const Geometry &geometry = gemm.geometry;
  bool isPadded = geometry.y.padded != geometry.y.input ||
                  geometry.x.padded != geometry.x.input;
  bool needsConversion =
      layout.isInteger && (gemm.inputEncoding.flip ||
                           layout.operandBytes() != gemm.inputEncoding.bytes);
  bool readsPastEnd = layout.isDepthwise
                          ? geometry.channels % layout.kernels->lanes != 0
                          : layout.runLength % layout.operandsPerWord() != 0;
  return geometry.channels == 0 ||
         !(isPadded || needsConversion || readsPastEnd);
}

static StageKernel chooseStageKernel(const Gemm &gemm) {
  const Kernels &kernels = *gemm.layout.kernels;
  if (gemm.layout.operandBytes() == 1)
    return kernels.stageBytes;
  return gemm.inputEncoding.bytes == 1 ? kernels.stageBytesAsShorts
                                       : kernels.stageShorts;
}

Stager::Stager(const Gemm &gemm, int64_t blockRows)
    : gemm(gemm),
      pixelBytes(gemm.geometry.channels * gemm.layout.operandBytes()),
      lineBytes(gemm.geometry.x.padded * pixelBytes) {
  if (canReadInPlace(gemm))
    return;
  // From one output row to the next, the window moves down by the stride, and
  // into the next image by less than a stride and a span.
  const Axis &y = gemm.geometry.y;
  int64_t rowChanges = divideCeil(blockRows - 1, gemm.geometry.x.output);
  int64_t imageChanges = divideCeil(rowChanges, y.output);
  int64_t overlap = y.span() - 1;
  // Consecutive bands copy their overlap twice; spare lines make that rare.
  constexpr int64_t kSpareOverlaps = 2;
  capacity = std::min(rowChanges * y.stride +
                          (imageChanges + kSpareOverlaps) * overlap + y.span(),
                      gemm.geometry.batch * y.padded);
}

int64_t Stager::bytes() const { return capacity * lineBytes + kSlackBytes; }

void Stager::computeOffsets(int64_t *offsets) const {
  const Axis &y = gemm.geometry.y, &x = gemm.geometry.x;
  int64_t runsPerLine = gemm.layout.runs / y.kernel,
          steps = gemm.layout.stepsPerRun();
  for (int64_t line = 0; line < y.kernel; ++line)
    for (int64_t run = 0; run < runsPerLine; ++run) {
      int64_t start =
          line * y.dilation * lineBytes + run * x.dilation * pixelBytes;
      for (int64_t step = 0; step < steps; ++step)
        *offsets++ = start + step * kWordBytes;
    }
}

int64_t Stager::topLine(int64_t pixel) const {
  const Axis &y = gemm.geometry.y;
  int64_t row = pixel / gemm.geometry.x.output;
  return row / y.output * y.padded + row % y.output * y.stride;
}

void Stager::pad(char *target, int64_t pixels) const {
  if (pixels == 0)
    return;
  // Real 0 is the zero point, which is 0 for floats.
  int32_t zero = gemm.inputEncoding.zeroPoint;
  if (gemm.layout.operandBytes() == 2)
    std::fill_n(reinterpret_cast<uint16_t *>(target), pixels * pixelBytes / 2,
                uint16_t(zero));
  else
    std::memset(target, zero, pixels * pixelBytes);
}

void Stager::stageLine(int64_t line, char *target) const {
  const Axis &y = gemm.geometry.y, &x = gemm.geometry.x;
  int64_t image = line / y.padded, paddedY = line % y.padded;
  if (y.stride > y.span() && paddedY % y.stride >= y.span())
    return; // The windows step over this line.
  int64_t inputY = paddedY - y.padBefore;
  if (inputY < 0 || inputY >= y.input || x.input == 0)
    return pad(target, x.padded);

  pad(target, x.padBefore);
  target += x.padBefore * pixelBytes;
  int64_t count = x.input * gemm.geometry.channels;
  int64_t first = (image * y.input + inputY) * count;
  if (gemm.layout.isInteger)
    chooseStageKernel(gemm)(gemm.input + first * gemm.inputEncoding.bytes,
                            target, count, gemm.inputEncoding.flip);
  else
    std::memcpy(target, gemm.input + first * kWordBytes, count * kWordBytes);
  pad(target + x.input * pixelBytes, x.padded - x.padBefore - x.input);
}

void Stager::locate(Range block, int64_t end, char *band,
                    const char **windows) {
  const Axis &y = gemm.geometry.y, &x = gemm.geometry.x;
  int64_t line = topLine(block.begin);
  if (capacity != 0 && topLine(block.end - 1) + y.span() > staged.end) {
    staged = {line, std::min(line + capacity, topLine(end - 1) + y.span())};
    for (int64_t index = 0; index < staged.size(); ++index)
      stageLine(line + index, band + index * lineBytes);
  }

  const char *base = capacity != 0 ? band : gemm.input;
  int64_t outputX = block.begin % x.output,
          outputY = block.begin / x.output % y.output;
  for (int64_t left = block.size(); left > 0; outputX = 0) {
    int64_t count = std::min(left, x.output - outputX);
    int64_t start = (line - staged.begin) * lineBytes;
    int64_t step = std::min(x.stride, x.padded) * pixelBytes;
    for (int64_t column = outputX; column < outputX + count; ++column)
      *windows++ = base + start + column * step;
    left -= count;
    line += y.stride;
    if (++outputY == y.output) {
      outputY = 0;
      line += y.padded - y.output * y.stride;
    }
  }
}

//===- Sliding.cpp - The usual depthwise convolutions ---------------------===//

#include "CPU/Conv/Sliding.h"

using namespace qrt;
using namespace qrt::cpu;

qrt_status SlidingConv::prepare(Context &context, const qrt_window &window,
                                const qrt_tensor &weight, const Gemm &gemm) {
  const PanelLayout &layout = gemm.layout;
  int64_t size = window.kernel[0], lanes = layout.kernels->lanes,
          channels = layout.columns();
  if (!layout.isDepthwise || !gemm.finishesSimply() ||
      gemm.epilogue.residualType != QRT_NONE || size < 3 ||
      size > kMaxSlidingSize || size % 2 == 0 || window.kernel[1] != size ||
      window.stride[1] > 2 || window.dilation[1] != 1 || channels % lanes != 0)
    return QRT_OK;

  // [vector of channels][x][word][lane][y within the word]
  int64_t perWord = layout.operandsPerWord(), words = divideCeil(size, perWord);
  int64_t bytes = channels * size * words * kWordBytes;
  QRT_TRY(weights.reserveZeros(context, bytes));
  const auto *next = static_cast<const int8_t *>(weight.data);
  for (int64_t channel = 0; channel < channels; ++channel)
    for (int64_t tap = 0; tap < size * size; ++tap, ++next) {
      int64_t y = tap / size,
              vector =
                  (channel / lanes * size + tap % size) * words + y / perWord;
      int64_t index =
          (vector * lanes + channel % lanes) * perWord + y % perWord;
      if (layout.operandBytes() == 1)
        weights.data<int8_t>()[index] = *next;
      else
        weights.data<int16_t>()[index] = int16_t{*next};
    }
  return QRT_OK;
}

void SlidingConv::run(const Context &context, const Gemm &gemm) const {
  const Axis &y = gemm.geometry.y, &x = gemm.geometry.x;
  int64_t channels = gemm.geometry.channels;
  context.runRanges(
      gemm.geometry.batch * y.output, double(x.output * channels) / 2,
      [&](Range lines) {
        SlidingRow row = {};
        row.x = {x.input,  x.output,   x.kernel,
                 x.stride, x.dilation, x.padBefore};
        row.channels = channels;
        row.decoder = gemm.inputEncoding;
        row.weights = weights.data();
        row.corrections = gemm.weights.corrections;
        row.multipliers = gemm.weights.multipliers;
        row.bias = gemm.weights.bias;
        for (int64_t line = lines.begin; line < lines.end; ++line) {
          int64_t top = line % y.output * y.stride - y.padBefore;
          row.firstInside = row.endInside = 0;
          for (int tap = 0; tap < y.kernel; ++tap) {
            int64_t position = top + tap * y.dilation;
            row.firstInside += position < 0;
            row.endInside += position < y.input;
            row.rows[tap] =
                gemm.input + (line / y.output * y.input +
                              std::clamp<int64_t>(position, 0, y.input - 1)) *
                                 x.input * channels;
          }
          row.output = gemm.output + line * x.output * channels *
                                         elementBytes(gemm.epilogue.outputType);
          gemm.layout.kernels->sliding(row, gemm.epilogue.output);
        }
      });
}

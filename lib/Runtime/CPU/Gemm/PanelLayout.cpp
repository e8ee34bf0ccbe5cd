//===- PanelLayout.cpp - Weights in the order that tiles read -------------===//

#include "CPU/Gemm/PanelLayout.h"
#include "Common/Tensor.h"

#include <cstring>

using namespace qrt;
using namespace qrt::cpu;

PanelLayout::PanelLayout(const Kernels &kernels, qrt_dtype input,
                         qrt_dtype weight)
    : kernels(&kernels), isInteger(input != QRT_F32),
      isShort(isShortType(input) || isShortType(weight)),
      largestWeight(weight == QRT_I8 ? -INT8_MIN : kLargestWeight) {}

Panel PanelLayout::panel(int64_t index) const {
  int64_t perGroup = divideCeil(groupColumns, panelWidth());
  int64_t group = index / perGroup, first = index % perGroup * panelWidth();
  Panel panel;
  panel.column = group * groupColumns + first;
  panel.columns = int(std::min(panelWidth(), groupColumns - first));
  panel.vectors = int(divideCeil(panel.columns, kernels->lanes));
  panel.channel = isDepthwise ? first : group * groupChannels;
  panel.offset = (group * roundUp(groupColumns, kernels->lanes) + first) *
                 steps() * kWordBytes;
  panel.stepBytes = panel.vectors * kernels->lanes * kWordBytes;
  return panel;
}

int64_t PanelLayout::planeBytes() const {
  return saturatingProduct(
      {groups, roundUp(groupColumns, kernels->lanes), steps(), kWordBytes});
}

TileKernel PanelLayout::tileKernel() const {
  if (isShort)
    return isDepthwise ? kernels->depthwiseShort : kernels->gemmShort;
  if (splitsOutliers)
    return kernels->gemmSaturating;
  if (isDepthwise)
    return isInteger ? kernels->depthwiseInteger : kernels->depthwiseFloat;
  return isInteger ? kernels->gemmInteger : kernels->gemmFloat;
}

FinishingKernel PanelLayout::finishingKernel() const {
  if (isDepthwise)
    return nullptr;
  return splitsOutliers ? kernels->gemmSaturatingAndFinish
                        : kernels->gemmAndFinish;
}

StreamKernel PanelLayout::streamKernel() const {
  if (isDepthwise || groups != 1)
    return nullptr;
  return isShort          ? kernels->streamShort
         : splitsOutliers ? kernels->streamSaturating
         : isInteger      ? kernels->streamInteger
                          : kernels->streamFloat;
}

void PanelLayout::finishPanel(const Panel &panel, char *interleaved) const {
  if (hasPairedSteps())
    kernels->pairSteps(interleaved + panel.offset, steps(), panel.stepBytes);
}

/// Writes one step of `panel`. Operand i of column c, for i below `count`, is
/// source[c * columnStride + i * operandStride].
template <typename Source, typename Operand>
static inline void interleaveStep(const Panel &panel,
                                  const Source *__restrict source,
                                  int64_t columnStride, int64_t operandStride,
                                  int64_t count, char *__restrict interleaved) {
  constexpr int64_t kPerWord = kWordBytes / sizeof(Operand);
  auto *operands = reinterpret_cast<Operand *>(interleaved);
  int64_t columns = panel.columns;
  if (count < kPerWord || columns * kWordBytes < panel.stepBytes)
    std::memset(interleaved, 0, panel.stepBytes);
  auto copy = [&](int64_t perColumn) {
    for (int64_t column = 0; column < columns; ++column)
      for (int64_t i = 0; i < perColumn; ++i)
        operands[column * kPerWord + i] =
            source[column * columnStride + i * operandStride];
  };
  // A constant count lets the compiler vectorize the usual case.
  count < kPerWord ? copy(count) : copy(kPerWord);
}

template <typename Source, typename Operand, bool IsMatrix = false>
static void interleaveAs(const PanelLayout &layout, Range panels,
                         const void *data, char *interleaved) {
  if (layout.steps() == 0)
    return;
  constexpr int64_t kPerWord = kWordBytes / sizeof(Operand);
  int64_t columnStride = IsMatrix ? 1 : layout.runs * layout.runLength;
  int64_t operandStride = IsMatrix ? layout.columns() : 1;
  for (int64_t index = panels.begin; index < panels.end; ++index) {
    Panel panel = layout.panel(index);
    const Source *source =
        static_cast<const Source *>(data) + panel.column * columnStride;
    char *step = interleaved + panel.offset;
    for (int64_t run = 0; run < layout.runs; ++run)
      for (int64_t k = 0; k < layout.runLength;
           k += kPerWord, step += panel.stepBytes)
        interleaveStep<Source, Operand>(
            panel, source + (run * layout.runLength + k) * operandStride,
            columnStride, operandStride, layout.runLength - k, step);
    layout.finishPanel(panel, interleaved);
  }
}

void qrt::cpu::transposePanel(const PanelLayout &layout, const Panel &panel,
                              const void *matrix, char *interleaved,
                              uint32_t flip, int32_t *sums) {
  layout.kernels->transposeWords(
      {static_cast<const char *>(matrix) +
           panel.column * layout.steps() * kWordBytes,
       layout.steps(), panel.columns, flip, interleaved + panel.offset,
       panel.stepBytes, sums});
  layout.finishPanel(panel, interleaved);
}

/// Interleaves `panels` of weights that are [column][run][runLength].
static void interleaveWeights(const PanelLayout &layout, Range panels,
                              const void *data, qrt_dtype type,
                              char *interleaved) {
  if (layout.hasWholeWords() && elementBytes(type) == layout.operandBytes())
    for (int64_t index = panels.begin; index < panels.end; ++index)
      transposePanel(layout, layout.panel(index), data, interleaved);
  else if (!layout.isInteger)
    interleaveAs<float, float>(layout, panels, data, interleaved);
  else if (type == QRT_I16)
    interleaveAs<int16_t, int16_t>(layout, panels, data, interleaved);
  else if (layout.operandBytes() == 1)
    interleaveAs<int8_t, int8_t>(layout, panels, data, interleaved);
  else
    interleaveAs<int8_t, int16_t>(layout, panels, data, interleaved);
}

qrt_status qrt::cpu::interleaveAll(Context &context, const PanelLayout &layout,
                                   const qrt_tensor &weights,
                                   Buffer &interleaved) {
  QRT_TRY(interleaved.reserve(context, layout.bytes()));
  double cycles = double(layout.steps()) * layout.panelWidth();
  context.runRanges(layout.panels(), cycles, [&](Range panels) {
    interleaveWeights(layout, panels, weights.data, weights.dtype,
                      interleaved.data());
  });
  return QRT_OK;
}

void qrt::cpu::interleaveFloatMatrix(const PanelLayout &layout, Range panels,
                                     const void *matrix, bool isTransposed,
                                     char *interleaved) {
  if (isTransposed)
    interleaveWeights(layout, panels, matrix, QRT_F32, interleaved);
  else
    interleaveAs<float, float, true>(layout, panels, matrix, interleaved);
}

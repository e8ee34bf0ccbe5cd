//===- Packing.cpp - Weights in the order that tiles read -----------------===//

#include "CPU/Packing.h"
#include "Common/Tensor.h"

#include <cstring>

using namespace qrt;
using namespace qrt::cpu;

Packing::Packing(const Kernels &kernels, qrt_dtype input, qrt_dtype weight)
    : kernels(&kernels), isInteger(input != QRT_F32),
      isShort(isShortType(input) || isShortType(weight)),
      largestWeight(weight == QRT_I8 ? -INT8_MIN : kLargestWeight) {}

Panel Packing::panel(int64_t index) const {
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

int64_t Packing::planeBytes() const {
  return saturatingProduct(
      {groups, roundUp(groupColumns, kernels->lanes), steps(), kWordBytes});
}

TileKernel Packing::tileKernel() const {
  if (isShort)
    return isDepthwise ? kernels->depthwiseShort : kernels->gemmShort;
  if (isTamed)
    return kernels->gemmTamed;
  if (isDepthwise)
    return isInteger ? kernels->depthwiseInteger : kernels->depthwiseFloat;
  return isInteger ? kernels->gemmInteger : kernels->gemmFloat;
}

FinishingKernel Packing::finishingKernel() const {
  if (isDepthwise)
    return nullptr;
  return isTamed ? kernels->gemmTamedAndFinish : kernels->gemmAndFinish;
}

StreamKernel Packing::streamKernel() const {
  if (isDepthwise || groups != 1)
    return nullptr;
  return isShort     ? kernels->streamShort
         : isTamed   ? kernels->streamTamed
         : isInteger ? kernels->streamInteger
                     : kernels->streamFloat;
}

void Packing::finishPanel(const Panel &panel, char *packed) const {
  if (hasPairedSteps())
    kernels->pairSteps(packed + panel.offset, steps(), panel.stepBytes);
}

/// Writes one step of `panel`. Operand i of column c, for i below `count`, is
/// source[c * columnStride + i * operandStride].
template <typename Source, typename Operand>
static inline void packStep(const Panel &panel, const Source *__restrict source,
                            int64_t columnStride, int64_t operandStride,
                            int64_t count, char *__restrict packed) {
  constexpr int64_t kPerWord = kWordBytes / sizeof(Operand);
  auto *operands = reinterpret_cast<Operand *>(packed);
  int64_t columns = panel.columns;
  if (count < kPerWord || columns * kWordBytes < panel.stepBytes)
    std::memset(packed, 0, panel.stepBytes);
  auto copy = [&](int64_t perColumn) {
    for (int64_t column = 0; column < columns; ++column)
      for (int64_t i = 0; i < perColumn; ++i)
        operands[column * kPerWord + i] =
            source[column * columnStride + i * operandStride];
  };
  // A constant count lets the compiler vectorize the usual case.
  count < kPerWord ? copy(count) : copy(kPerWord);
}

template <typename Source, typename Operand, bool IsMatrix>
static void packAs(const Packing &packing, Range panels, const void *data,
                   char *packed) {
  if (packing.steps() == 0)
    return;
  constexpr int64_t kPerWord = kWordBytes / sizeof(Operand);
  int64_t columnStride = IsMatrix ? 1 : packing.runs * packing.runLength;
  int64_t operandStride = IsMatrix ? packing.columns() : 1;
  for (int64_t index = panels.begin; index < panels.end; ++index) {
    Panel panel = packing.panel(index);
    const Source *source =
        static_cast<const Source *>(data) + panel.column * columnStride;
    char *step = packed + panel.offset;
    for (int64_t run = 0; run < packing.runs; ++run)
      for (int64_t k = 0; k < packing.runLength;
           k += kPerWord, step += panel.stepBytes)
        packStep<Source, Operand>(
            panel, source + (run * packing.runLength + k) * operandStride,
            columnStride, operandStride, packing.runLength - k, step);
    packing.finishPanel(panel, packed);
  }
}

void qrt::cpu::transposePanel(const Packing &packing, const Panel &panel,
                              const void *matrix, char *packed, uint32_t flip,
                              int32_t *sums) {
  packing.kernels->transposeWords(
      {static_cast<const char *>(matrix) +
           panel.column * packing.steps() * kWordBytes,
       packing.steps(), panel.columns, flip, packed + panel.offset,
       panel.stepBytes, sums});
  packing.finishPanel(panel, packed);
}

void qrt::cpu::packWeights(const Packing &packing, Range panels,
                           const qrt_tensor &weights, char *packed) {
  if (packing.hasWholeWords() &&
      elementBytes(weights.dtype) == packing.operandBytes())
    for (int64_t index = panels.begin; index < panels.end; ++index)
      transposePanel(packing, packing.panel(index), weights.data, packed);
  else if (!packing.isInteger)
    packAs<float, float, false>(packing, panels, weights.data, packed);
  else if (weights.dtype == QRT_I16)
    packAs<int16_t, int16_t, false>(packing, panels, weights.data, packed);
  else if (packing.operandBytes() == 1)
    packAs<int8_t, int8_t, false>(packing, panels, weights.data, packed);
  else
    packAs<int8_t, int16_t, false>(packing, panels, weights.data, packed);
}

void qrt::cpu::packFloatMatrix(const Packing &packing, Range panels,
                               const void *matrix, bool isTransposed,
                               char *packed) {
  if (isTransposed)
    packWeights(packing, panels, {const_cast<void *>(matrix), QRT_F32, 0, {}},
                packed);
  else
    packAs<float, float, true>(packing, panels, matrix, packed);
}

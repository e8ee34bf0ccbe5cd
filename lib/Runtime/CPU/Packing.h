//===- Packing.h - Weights in the order that tiles read ---------*- C++ -*-===//
//
// The columns (output channels) of each group are cut into panels as wide as a
// tile, the last one padded to whole vectors. A panel is [step][column] words.
// The reduction is a series of runs, each contiguous in the input and padded
// with zero weights to whole words.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_PACKING_H
#define QRT_CPU_PACKING_H

#include "CPU/Kernels/Kernels.h"
#include "Common/Sizes.h"

namespace qrt::cpu {

struct Panel {
  /// The first output channel, and how many there are.
  int64_t column;
  int columns;
  int vectors;
  /// The first input channel that it reads.
  int64_t channel;
  /// In bytes: its start among the packed weights, and the size of one step.
  int64_t offset;
  int64_t stepBytes;
};

struct Packing {
  /// The size of an operand of the tile kernel.
  int64_t operandBytes() const {
    return isInteger ? kernels->integerBytes : kWordBytes;
  }
  int64_t operandsPerWord() const { return kWordBytes / operandBytes(); }
  int64_t stepsPerRun() const {
    return divideCeil(runLength, operandsPerWord());
  }
  int64_t steps() const { return runs * stepsPerRun(); }

  int64_t columns() const { return groups * groupColumns; }
  int64_t panelWidth() const { return kernels->lanes * kernels->tileVectors; }
  int64_t panels() const {
    return groups * divideCeil(groupColumns, panelWidth());
  }
  Panel panel(int64_t index) const;
  int64_t bytes() const;
  TileKernel tileKernel() const;

  const Kernels *kernels = nullptr;
  bool isInteger = false;
  /// One group in which column c reads only channel c, in runs of length 1.
  bool isDepthwise = false;
  int64_t groups = 1;
  int64_t groupColumns = 0;
  int64_t groupChannels = 0;
  int64_t runs = 1;
  int64_t runLength = 0;
};

/// Packs `panels` of weights that are [column][run][runLength].
void packWeights(const Packing &packing, Range panels, const void *weights,
                 char *packed);

/// Packs `panels` of one group and one run that is [runLength][column].
void packMatrix(const Packing &packing, Range panels, const void *matrix,
                char *packed);

} // namespace qrt::cpu

#endif // QRT_CPU_PACKING_H

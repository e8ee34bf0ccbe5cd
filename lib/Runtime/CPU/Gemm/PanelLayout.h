//===- PanelLayout.h - Weights in the order that tiles read -----*- C++ -*-===//
//
// The columns (output channels) of each group are cut into panels as wide as a
// tile, the last one padded to whole vectors. Within a panel the columns are
// interleaved, as [step][column] words: a step is as much of the reduction as
// one word holds. The reduction is a series of runs, each contiguous in the
// input and padded with zero weights to whole words.
//
// A product of two 16-bit values leaves an int32 sum no room, so a 16-bit right
// matrix is stored as two planes: w % 256, then w / 256.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_GEMM_PANELLAYOUT_H
#define QRT_CPU_GEMM_PANELLAYOUT_H

#include "CPU/Context.h"
#include "Common/LayerChecks.h"

namespace qrt::cpu {

struct Panel {
  /// The first output channel, and how many there are.
  int64_t column;
  int columns;
  int vectors;
  /// The first input channel that it reads.
  int64_t channel;
  /// In bytes: its start among the interleaved weights, and the size of one
  /// step.
  int64_t offset;
  int64_t stepBytes;
};

struct PanelLayout {
  PanelLayout() = default;
  /// Picks the tiles for operands of these types.
  PanelLayout(const Kernels &kernels, qrt_dtype input, qrt_dtype weight);

  /// The size of an operand of the tile kernel.
  int64_t operandBytes() const {
    if (!isInteger)
      return kWordBytes;
    return isShort                               ? 2
           : splitsOutliers || isOnlyForWinograd ? 1
                                                 : kernels->integerBytes;
  }
  int64_t operandsPerWord() const { return kWordBytes / operandBytes(); }
  int64_t stepsPerRun() const {
    return divideCeil(runLength, operandsPerWord());
  }
  int64_t steps() const { return runs * stepsPerRun(); }

  bool hasWholeWords() const {
    return steps() != 0 && runLength % operandsPerWord() == 0;
  }

  int64_t columns() const { return groups * groupColumns; }
  int64_t panelWidth() const { return kernels->lanes * kernels->tileVectors; }
  int64_t panels() const {
    return groups * divideCeil(groupColumns, panelWidth());
  }
  Panel panel(int64_t index) const;
  int64_t planeBytes() const;
  int64_t bytes() const { return planes * planeBytes(); }
  TileKernel tileKernel() const;
  // These two may be null.
  FinishingKernel finishingKernel() const;
  StreamKernel streamKernel() const;

  bool hasPairedSteps() const {
    return kernels->pairSteps && operandBytes() == 1 && !isDepthwise;
  }
  /// Moves the ends of a range of steps so that they separate no pair.
  Range keepPairs(Range chunk) const {
    if (!hasPairedSteps())
      return chunk;
    return {roundUp(chunk.begin, 2), std::min(roundUp(chunk.end, 2), steps())};
  }
  /// Turns a panel of [step][column] words into what the tile reads.
  void finishPanel(const Panel &panel, char *interleaved) const;

  const Kernels *kernels = nullptr;
  bool isInteger = false;
  /// Integers on the tiles for 16-bit values.
  bool isShort = false;
  /// The weights stay bytes on an instruction set that would widen them to
  /// avoid saturation, because Outliers.h has made them safe.
  bool splitsOutliers = false;
  /// They stay bytes there because only Winograd's convolution reads them.
  bool isOnlyForWinograd = false;
  /// No integer weight has a larger magnitude.
  int largestWeight = kLargestWeight;
  int planes = 1;
  /// One group in which column c reads only channel c, in runs of length 1.
  bool isDepthwise = false;
  int64_t groups = 1;
  int64_t groupColumns = 0;
  int64_t groupChannels = 0;
  int64_t runs = 1;
  int64_t runLength = 0;
};

/// Interleaves a panel of operands that are [column][step], in whole words. The
/// last two arguments are as in WordPanel.
void transposePanel(const PanelLayout &layout, const Panel &panel,
                    const void *matrix, char *interleaved, uint32_t flip = 0,
                    int32_t *sums = nullptr);

/// Interleaves weights that are [column][run][runLength], on the context's
/// threads.
qrt_status interleaveAll(Context &context, const PanelLayout &layout,
                         const qrt_tensor &weights, Buffer &interleaved);

/// Interleaves `panels` of one group and one run of floats,
/// [runLength][column], or [column][runLength] if transposed.
void interleaveFloatMatrix(const PanelLayout &layout, Range panels,
                           const void *matrix, bool isTransposed,
                           char *interleaved);

} // namespace qrt::cpu

#endif // QRT_CPU_GEMM_PANELLAYOUT_H

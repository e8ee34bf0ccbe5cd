//===- Gemm.h - The driver of all matrix products ---------------*- C++ -*-===//
//
// Every product is a convolution: a row of the left matrix is an output pixel,
// read in place through a table of offsets, so there is no im2col copy. A plain
// matrix is a batch of one-pixel images.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_GEMM_GEMM_H
#define QRT_CPU_GEMM_GEMM_H

#include "CPU/Gemm/Outliers.h"
#include "Common/Window.h"

namespace qrt::cpu {

/// The right operand and the constants by column. The arrays are readable for
/// kMaxLanes entries past the last column; null marks an absent one.
struct Weights {
  const char *interleaved = nullptr;
  /// sum((x - zx) * w) + bias = sum(x * w) + (bias - zx * sum(w)). The second
  /// term is the correction. Integer products have one of the two arrays: the
  /// wide one unless the result provably fits int32.
  const int32_t *corrections = nullptr;
  const int64_t *wideCorrections = nullptr;
  const float *multipliers = nullptr;
  const float *bias = nullptr;
  /// No multiplier is negative or NaN, since the scales are checked.
  float largestMultiplier = 0;
  /// Present if the layout splits them off.
  const Outliers *outliers = nullptr;
};

struct Gemm {
  /// Whether int32 sums of bytes become bytes, perhaps with a residual of
  /// bytes, through values that all round to an int32.
  bool requantizesSimply() const;
  /// Whether they do that, or become floats without a clamp.
  bool finishesSimply() const;

  /// A panel's tile without its sums, rows and tensors.
  SumTile makeSumTile(const Panel &panel) const;
  /// Points `tile` at these rows of the output.
  void pointAtRows(SumTile &tile, const Panel &panel, int64_t row,
                   int rows) const;

  PanelLayout layout;
  Geometry geometry;
  Decoder inputEncoding = {};
  Epilogue epilogue = {};
  Weights weights;
  const char *input = nullptr;
  /// By row: -zw * sum(x), for weights with a zero point zw. Only int32
  /// sums take it.
  const int32_t *rowCorrections = nullptr;
  const float *rowScales = nullptr;
  const char *residual = nullptr;
  char *output = nullptr;
};

template <typename T>
const T *offsetOrNull(const T *array, int64_t offset) {
  return array ? array + offset : nullptr;
}

/// The part of the output that one thread computes.
struct Share {
  Range rows;
  Range panels;
};

/// A cut of the output into rowParts x panelParts shares, none empty.
struct Grid {
  int size() const { return rowParts * panelParts; }
  Share share(const Gemm &gemm, int index) const;

  int rowParts = 1;
  int panelParts = 1;
};

/// The fastest grid of at most `threads` shares, each of which takes
/// estimate(its rows, its panels).
template <typename Estimate>
Grid chooseGrid(int64_t rows, int64_t panels, int threads, Estimate estimate) {
  // Cutting by rows leaves each thread's output in its own cache for the next
  // layer, so a cut by panels has to win clearly.
  constexpr double kClearWin = 0.97;
  Grid best;
  double bestCycles = 0;
  for (int panelParts = 1; panelParts <= std::min<int64_t>(threads, panels);
       ++panelParts) {
    int rowParts = int(std::min<int64_t>(threads / panelParts, rows));
    double cycles =
        estimate(divideCeil(rows, rowParts), divideCeil(panels, panelParts));
    if (panelParts == 1 || cycles < kClearWin * bestCycles) {
      best = {rowParts, panelParts};
      bestCycles = cycles;
    }
  }
  return best;
}
Grid chooseGrid(const Gemm &gemm, int threads);

/// A rough time for the whole product on one thread.
double estimateCycles(const Gemm &gemm);

/// The scratch memory that computeShare needs, in whole cache lines.
int64_t scratchBytes(const Gemm &gemm);
void computeShare(const Gemm &gemm, Share share, char *scratch);

/// Computes as many of the share's panels as Streams.cpp suits, perhaps none,
/// and returns the first of the rest. `rows` and `offsets` are those of a Tile,
/// and `sums` is scratch memory.
int64_t computeStreamed(const Gemm &gemm, Share share, const char *const *rows,
                        const int64_t *offsets, char *sums);

/// Computes the whole product on the context's threads.
qrt_status runGemm(Context &context, const Gemm &gemm);

} // namespace qrt::cpu

#endif // QRT_CPU_GEMM_GEMM_H

//===- Outliers.h - Byte weights that would saturate AVX2 -------*- C++ -*-===//
//
// vpmaddubsw adds two products of u8 and i8 into an i16, which saturates only
// if both weights have one sign and magnitudes that sum to more than 128. Such
// pairs are rare, so one weight of each, the outlier, moves to an extra step at
// the end of its panel. Each extra step shifts the later panels by a full-width
// step.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_GEMM_OUTLIERS_H
#define QRT_CPU_GEMM_OUTLIERS_H

#include "CPU/Gemm/PanelLayout.h"

namespace qrt::cpu {

/// A weight that has moved from its step to an extra one.
struct OutlierWeight {
  uint16_t step;
  /// Its byte in the step.
  uint8_t place;
  int8_t value;
};

/// The outliers of a layer, in two forms. Each array of starts says where the
/// part of each panel begins, and has one more entry for the end.
struct Outliers {
  /// If the instruction set gains from bytes and few extra steps make them
  /// safe, fills `interleaved` and sets `layout.splitsOutliers`.
  qrt_status trySplitting(Context &context, PanelLayout &layout,
                          const qrt_tensor &weight, Buffer &interleaved);

  /// For tiles: the step whose input each extra step reads, as int64.
  Buffer extraStarts, extraSteps;
  /// For one or two rows, which add them one by one: the OutlierWeights.
  Buffer listStarts, list;
};

} // namespace qrt::cpu

#endif // QRT_CPU_GEMM_OUTLIERS_H

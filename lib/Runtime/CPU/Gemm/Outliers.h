//===- Outliers.h - Byte weights that would saturate AVX2 -------*- C++ -*-===//
//
// vpmaddubsw adds two products of u8 and i8 into an i16, which saturates only
// if both weights have one sign and magnitudes that sum to more than 128. Such
// pairs are rare, so the first weight of each, the outlier, moves from its
// panel to a list. A tile's sums then start from the outliers' products.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_GEMM_OUTLIERS_H
#define QRT_CPU_GEMM_OUTLIERS_H

#include "CPU/Gemm/PanelLayout.h"

namespace qrt::cpu {

class Outliers {
public:
  /// If the instruction set gains from bytes and the outliers are few enough,
  /// fills `interleaved` and sets `layout.splitsOutliers`.
  qrt_status trySplitting(Context &context, PanelLayout &layout,
                          const qrt_tensor &weight, Buffer &interleaved);

  OutlierList ofPanel(int64_t index) const {
    const int64_t *start = starts.data<int64_t>() + index;
    return {list.data<OutlierWeight>() + start[0], start[1] - start[0]};
  }

private:
  /// Where each panel's part of the list begins, and then its end.
  Buffer starts;
  Buffer list;
};

} // namespace qrt::cpu

#endif // QRT_CPU_GEMM_OUTLIERS_H

//===- WeightSums.h - Sums of an output channel's weights -------*- C++ -*-===//

#ifndef QRT_COMMON_WEIGHTSUMS_H
#define QRT_COMMON_WEIGHTSUMS_H

#include "Common/LayerChecks.h"

namespace qrt {

/// sum((x - zeroPoint) * w) + bias = sum(x * w) + correction, for an i32 bias.
struct ColumnSums {
  /// bias - zeroPoint * sum(w).
  int64_t correction;
  /// largestInput * sum|w| + |bias|, which bounds the result's magnitude.
  int64_t bound;
};
/// Of one output channel of integer weights. No x - zeroPoint exceeds
/// `largestInput` in magnitude.
ColumnSums sumColumn(const DenseSource &source, int64_t column,
                     int64_t zeroPoint, int64_t largestInput);

} // namespace qrt

#endif // QRT_COMMON_WEIGHTSUMS_H

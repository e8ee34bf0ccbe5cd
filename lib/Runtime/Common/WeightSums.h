//===- WeightSums.h - Sums of an output channel's weights -------*- C++ -*-===//

#ifndef QRT_COMMON_WEIGHTSUMS_H
#define QRT_COMMON_WEIGHTSUMS_H

#include "qrt/qrt.h"

namespace qrt {

/// sum(w) and sum|w|. The first corrects a product for the zero point of its
/// input, and the second bounds the product.
struct WeightSums {
  int64_t sum = 0, magnitude = 0;
};
/// Of one column of integer weights that are [column][depth].
WeightSums sumColumn(const qrt_tensor &weight, int64_t column, int64_t depth);

} // namespace qrt

#endif // QRT_COMMON_WEIGHTSUMS_H

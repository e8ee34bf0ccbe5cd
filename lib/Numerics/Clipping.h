//===- Clipping.h - The range of weights with the least error ---*- C++ -*-===//

#ifndef QGRAPH_LIB_NUMERICS_CLIPPING_H
#define QGRAPH_LIB_NUMERICS_CLIPPING_H

#include "Numerics/Grid.h"

namespace mlir::qgraph {

inline bool clipsWeights(SpecAttr spec) {
  return spec.getObserver().equals_insensitive("mse");
}

/// The part of `whole` whose grid gives the least sum of importance * error^2.
/// An empty `importance` is 1 everywhere.
Range clipRange(ArrayRef<float> values, ArrayRef<float> importance, Range whole,
                const NumberFormat &format);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_NUMERICS_CLIPPING_H

//===- NoiseModel.h - Predicting the error of a rounded layer ---*- C++ -*-===//
//
// Each rounding is taken to add independent noise that is uniform over its
// step.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_ALGORITHMS_NOISEMODEL_H
#define QGRAPH_LIB_ALGORITHMS_NOISEMODEL_H

#include "Algorithms/Channels.h"
#include "Algorithms/WeightMatrix.h"
#include "qgraph/Scheme.h"

namespace mlir::qgraph {

/// Mean energies of a row of results.
struct Prediction {
  double signal = 0, noise = 0;
};

/// For the layer's inputs divided by `scales`, and its weights multiplied.
Prediction predictError(const Channels &channels, WeightMatrix &matrix,
                        const LayerConfig &config, ArrayRef<float> scales);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_NOISEMODEL_H

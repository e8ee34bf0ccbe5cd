//===- Chains.h - Layers between which a scale can move ---------*- C++ -*-===//
//
// For s > 0, relu(y / s) = relu(y) / s. So a layer may divide an output channel
// by s, if each layer that reads the channel multiplies its weights by s.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_ALGORITHMS_CHAINS_H
#define QGRAPH_LIB_ALGORITHMS_CHAINS_H

#include "qgraph/Layer.h"

namespace mlir::qgraph {

struct Chain {
  const Layer *source = nullptr;
  SmallVector<const Layer *> readers;
};

/// Each layer whose result reaches nothing but other layers with weights,
/// through ReLU, pools and views.
std::vector<Chain> findChains(ArrayRef<Layer> layers);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_CHAINS_H

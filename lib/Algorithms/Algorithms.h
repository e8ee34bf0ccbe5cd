//===- Algorithms.h - Rewrites that keep accuracy ---------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_ALGORITHMS_H
#define QGRAPH_LIB_ALGORITHMS_ALGORITHMS_H

#include "Calibrate/Sampling.h"
#include "qgraph/Quantizer.h"

namespace mlir::qgraph {

// After stage 0. These keep the float results. `quantizer` says how each layer
// will be rounded.
LogicalResult equalize(ModuleOp module);
LogicalResult smoothQuant(ModuleOp module, const Quantizer &quantizer,
                          const Sampling &sampling, bool allowsPerToken);
LogicalResult scaleByAwq(ModuleOp module, const Quantizer &quantizer,
                         const Sampling &sampling);

// After stage 1.
LogicalResult clipWeights(ModuleOp module);
LogicalResult roundByGptq(ModuleOp module, const Sampling &sampling,
                          bool permute);

/// After stage 2.
LogicalResult correctBiases(ModuleOp module, const Sampling &sampling);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_ALGORITHMS_H

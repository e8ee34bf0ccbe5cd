//===- Algorithms.h - Rewrites that keep accuracy ---------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_ALGORITHMS_H
#define QGRAPH_LIB_ALGORITHMS_ALGORITHMS_H

#include "Calibrate/ObservedRun.h"
#include "Numerics/Grid.h"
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

/// The sums, for each column of a layer's weight, of the inputs that it meets.
struct InputSums {
  void add(const Layer &layer, const Seen &input);

  /// Of the input, if its scale is static.
  std::optional<Grid> grid;
  /// By tap, then by channel.
  std::vector<double> exact = {}, rounded = {};
  /// Of all rows, and of those that are far smaller than the mean row.
  double weights = 0, quietWeights = 0;
};

/// After stage 2. `known` gets the sums by layer name. If it has some from
/// other annotations of the same float model, the model is not run again.
LogicalResult correctBiases(ModuleOp module, const Sampling &sampling,
                            llvm::StringMap<InputSums> &known);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_ALGORITHMS_H

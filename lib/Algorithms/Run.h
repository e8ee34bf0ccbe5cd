//===- Run.h - Running one algorithm ----------------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_RUN_H
#define QGRAPH_LIB_ALGORITHMS_RUN_H

#include "Calibrate/Sampling.h"
#include "qgraph/Algorithm.h"

namespace mlir::qgraph {

/// Checks that the algorithm has what it needs, and runs it. `statistics` is
/// what its last run on this float model left, or empty.
LogicalResult runAlgorithm(const Algorithm &algorithm, ModuleOp module,
                           const Quantizer &quantizer, const Sampling &sampling,
                           std::any &statistics);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_RUN_H

//===- Algorithms.h - The built-in algorithms, and running one --*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_ALGORITHMS_H
#define QGRAPH_LIB_ALGORITHMS_ALGORITHMS_H

#include "qgraph/Algorithm.h"

namespace mlir::qgraph {

Algorithm createEqualization();
Algorithm createSmoothQuant(bool perToken);
Algorithm createAwq();
Algorithm createClipping();
Algorithm createGptq(bool permute);
Algorithm createBiasCorrection();

/// Checks that the algorithm has what it needs, and runs it. `statistics` is
/// what its last run on this float model left, or empty.
LogicalResult runAlgorithm(const Algorithm &algorithm, ModuleOp module,
                           const Quantizer &quantizer, const Sampling &sampling,
                           std::any &statistics);

/// Does to `floats` what `rescaled` has recorded and it has not, as far as the
/// layers agree, so that the tensors of both mean the same.
void replayRescalings(ModuleOp rescaled, ModuleOp floats);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_ALGORITHMS_H

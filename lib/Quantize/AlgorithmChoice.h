//===- AlgorithmChoice.h - Which algorithms --quantize runs -----*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_ALGORITHMCHOICE_H
#define QGRAPH_LIB_QUANTIZE_ALGORITHMCHOICE_H

#include "Passes/Annotate.h"
#include "qgraph/Algorithm.h"

namespace mlir::qgraph {

/// The algorithms that the recipe lists, else those of the options, else the
/// defaults for `module`, which is after stage 0.
FailureOr<SmallVector<const Algorithm *>>
chooseAlgorithms(ModuleOp module, const QuantizeOptions &options,
                 const Recipe &recipe, const Quantizer &quantizer);

/// Those of `chosen` that no other replaces, in the order in which they run.
SmallVector<const Algorithm *>
orderAlgorithms(MLIRContext *context, ArrayRef<const Algorithm *> chosen);

/// Whether the options name statistics files to read or to write.
inline bool usesStatistics(const QuantizeOptions &options) {
  return !options.statistics.empty() || !options.saveStatistics.empty();
}

/// Whether `module` has annotations, Q/DQ ops or packed weights.
bool holdsQuantization(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_ALGORITHMCHOICE_H

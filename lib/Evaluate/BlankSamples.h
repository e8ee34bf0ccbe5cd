//===- BlankSamples.h - Samples that cannot calibrate -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_BLANKSAMPLES_H
#define QGRAPH_LIB_EVALUATE_BLANKSAMPLES_H

#include "Calibrate/Sampling.h"

namespace mlir::qgraph {

/// "zero", "masked" or "zero or masked" if every sample is all that, and else
/// nothing. Samples that cannot be read are left to the step that needs them.
StringRef findBlankness(ModuleOp module, const Sampling &sampling);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_BLANKSAMPLES_H

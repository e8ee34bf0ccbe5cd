//===- BlankSamples.h - Samples that cannot calibrate -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_BLANKSAMPLES_H
#define QGRAPH_LIB_EVALUATE_BLANKSAMPLES_H

#include "Calibrate/Sampling.h"

namespace mlir::qgraph {

/// "zero", "masked" or "zero or masked" if every sample is all that, and else
/// nothing. Reports samples that cannot be read.
FailureOr<StringRef> findBlankness(func::FuncOp function,
                                   const Sampling &sampling);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_BLANKSAMPLES_H

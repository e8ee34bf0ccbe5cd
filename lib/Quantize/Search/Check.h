//===- Check.h - Evaluating a result on its own samples ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_CHECK_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_CHECK_H

#include "Quantize/Search/Trials.h"

namespace mlir::qgraph {

/// Some of the samples that calibrate.
FailureOr<ValidationSet> openCheck(ModuleOp module, const Pipeline &pipeline);

/// Evaluates the first trial. If that cannot be done, accepts it, says why, and
/// returns false.
bool evaluateOrAccept(Trials &trials, Trial &trial);

void remarkNotChecked(Location loc, StringRef reason);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_CHECK_H

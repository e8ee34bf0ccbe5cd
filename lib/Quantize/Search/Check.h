//===- Check.h - Judging a result on its calibration samples ----*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_CHECK_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_CHECK_H

#include "Quantize/Search/Trials.h"

namespace mlir::qgraph {

/// A judge of some of the samples that calibrate.
FailureOr<Judge> openCheck(func::FuncOp function, const Pipeline &pipeline);

/// Judges the first trial. If that cannot be done, accepts it, says why, and
/// returns false.
bool judgeOrAccept(Trials &trials, Trial &trial);

void remarkNotChecked(Location loc, StringRef reason);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_CHECK_H

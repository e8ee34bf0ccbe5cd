//===- Check.h - Evaluating a result, and summarizing it --------*- C++ -*-===//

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

/// Such as "'logits' has SQNR 12.30 dB, cosine ...", of the worst output.
std::string describeWorst(const Evaluation &evaluation);

/// Accepts a trial that has been evaluated, with one remark: its error, its
/// size, its share in integers and its widened layers. `note` becomes the last
/// line.
void acceptAndSummarize(Trials &trials, Trial &trial, StringRef note = "");

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_CHECK_H

//===- Summary.h - What --quantize says of its result -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_SUMMARY_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_SUMMARY_H

#include "Quantize/Search/Trials.h"

namespace mlir::qgraph {

/// Such as "'logits' has SQNR 12.30 dB, cosine ...", of the worst output.
std::string describeWorst(const Evaluation &evaluation);

/// Accepts a trial that has been evaluated, with one remark: its error, its
/// size, its share in integers and its widened layers. `note` becomes the last
/// line.
void acceptAndSummarize(Trials &trials, Trial &trial, StringRef note = "");

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_SUMMARY_H

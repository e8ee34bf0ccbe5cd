//===- Plots.h - The pictures of a report, as SVG ---------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_REPORT_PLOTS_H
#define QGRAPH_LIB_EVALUATE_REPORT_PLOTS_H

#include "Evaluate/Report/ReportData.h"

namespace mlir::qgraph {

/// `text` for an element or a quoted attribute, with control characters shown.
std::string escapeMarkup(StringRef text);

/// The accumulated and the own SQNR of each layer, in program order.
void plotErrors(raw_ostream &os, ArrayRef<ReportedLayer> layers);

/// The histogram, on a log scale, over the chosen range.
void plotRange(raw_ostream &os, const ReportedRange &range);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_REPORT_PLOTS_H

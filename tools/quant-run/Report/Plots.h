//===- Plots.h - The pictures of a report, as SVG ---------------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_REPORT_PLOTS_H
#define QGRAPH_TOOLS_QUANT_RUN_REPORT_PLOTS_H

#include "Report.h"

namespace mlir::qgraph {

/// `text` for an element or a quoted attribute, with control characters shown.
std::string escapeMarkup(StringRef text);

/// The accumulated and the own SQNR of each layer, in program order.
void plotErrors(raw_ostream &os, ArrayRef<ReportedLayer> layers);

/// The histogram, on a log scale, over the chosen range.
void plotRange(raw_ostream &os, const ReportedRange &range);

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_REPORT_PLOTS_H

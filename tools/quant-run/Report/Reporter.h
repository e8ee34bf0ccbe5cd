//===- Reporter.h - The sink behind --report --------------------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_REPORT_REPORTER_H
#define QGRAPH_TOOLS_QUANT_RUN_REPORT_REPORTER_H

#include "../Model.h"
#include "../ResultSink.h"
#include "Report.h"

namespace mlir::qgraph {

/// Fails unless `path` has the extension of a report.
llvm::Error checkReportPath(StringRef path);

/// Measures the layers, and writes `report` to `path`. This runs both models,
/// so it must be the last sink. The outputs of `report` are left to the
/// comparison.
llvm::Expected<std::unique_ptr<ResultSink>>
createReporter(StringRef path, Model &model, Model &reference, StringRef target,
               int threads, Report &report);

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_REPORT_REPORTER_H

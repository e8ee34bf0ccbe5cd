//===- Survey.h - A model's schemes, ranges and groups ----------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_REPORT_SURVEY_H
#define QGRAPH_LIB_EVALUATE_REPORT_SURVEY_H

#include "Evaluate/Report/ReportData.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// The quantize op of the Q/DQ pair whose result is `value`, or null.
QuantizeOp getRounding(Value value);

/// Fills in the layers, ranges and groups of `report`, without measurements.
/// Returns the op of each range.
SmallVector<QuantizeOp> survey(ArrayRef<Layer> layers, ReportData &report);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_REPORT_SURVEY_H

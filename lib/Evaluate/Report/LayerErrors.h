//===- LayerErrors.h - Measuring the error of each layer --------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_REPORT_LAYERERRORS_H
#define QGRAPH_LIB_EVALUATE_REPORT_LAYERERRORS_H

#include "Calibrate/ObservedRun.h"
#include "Evaluate/Report/ReportData.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qgraph {

/// Surveys `model` into `report`, and moves the body of `reference` into it.
/// Each run of `program` then adds to the errors and ranges in `report`. Both
/// functions must be past stage 0, and take the same arguments.
LogicalResult watchLayerErrors(func::FuncOp model, func::FuncOp reference,
                               WatchedProgram &program, ReportData &report);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_REPORT_LAYERERRORS_H

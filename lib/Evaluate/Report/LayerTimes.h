//===- LayerTimes.h - Timing the kernel of each layer -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_REPORT_LAYERTIMES_H
#define QGRAPH_LIB_EVALUATE_REPORT_LAYERTIMES_H

#include "Calibrate/ObservedRun.h"
#include "Evaluate/Report/ReportData.h"

namespace mlir::qgraph {

/// Sets the median time of each layer that has a kernel of its own on the CPU.
/// Consumes `module`, which is in Q/DQ form.
llvm::Error timeLayers(OwningOpRef<ModuleOp> module, StringRef entry,
                       int threads, ArrayRef<HostTensor> inputs,
                       ReportData &report);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_REPORT_LAYERTIMES_H

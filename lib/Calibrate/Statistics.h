//===- Statistics.h - Saving and merging observers --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_STATISTICS_H
#define QGRAPH_LIB_CALIBRATE_STATISTICS_H

#include "Calibrate/Fingerprint.h"
#include "Calibrate/Probe.h"

namespace mlir::qgraph {

void writeStatistics(raw_ostream &os, const Fingerprint &model,
                     MutableArrayRef<Probe> probes);

/// Adds the file at `path` to the observers. Every error names the file.
llvm::Error mergeStatistics(StringRef path, const Fingerprint &model,
                            MutableArrayRef<Probe> probes);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_STATISTICS_H

//===- Statistics.h - Saving and merging observers --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_STATISTICS_H
#define QGRAPH_LIB_CALIBRATE_STATISTICS_H

#include "Calibrate/Probe.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

/// Hashes of what a model computes. Locations, annotations and the order of
/// constants do not count.
struct Fingerprint {
  std::string operations, constants;
};

Fingerprint getFingerprint(ModuleOp module);

void writeStatistics(raw_ostream &os, const Fingerprint &model,
                     MutableArrayRef<Probe> probes);

/// Adds the file at `path` to the observers. Every error names the file.
llvm::Error mergeStatistics(StringRef path, const Fingerprint &model,
                            MutableArrayRef<Probe> probes);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_STATISTICS_H

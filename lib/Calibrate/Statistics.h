//===- Statistics.h - Saving and merging observers --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_STATISTICS_H
#define QGRAPH_LIB_CALIBRATE_STATISTICS_H

#include "Calibrate/Observer.h"
#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Dialect/QGraph.h"

namespace mlir::qgraph {

/// Hashes of what a model computes, which tie a file of statistics to it.
/// Locations, annotations and the order of constants do not count.
struct Fingerprint {
  std::string operations, constants;
};

Fingerprint getFingerprint(ModuleOp module);

/// A site, and the observer that collects the statistics of its values.
struct Probe {
  AnnotateOp op;
  /// That of the site's sharing group.
  NumberFormat format;
  std::shared_ptr<Observer> observer;
};

void writeStatistics(raw_ostream &os, const Fingerprint &model,
                     MutableArrayRef<Probe> probes);

/// Adds the file at `path` to the observers. Every error names the file.
llvm::Error mergeStatistics(StringRef path, const Fingerprint &model,
                            MutableArrayRef<Probe> probes);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_STATISTICS_H

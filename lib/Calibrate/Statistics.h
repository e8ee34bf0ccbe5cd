//===- Statistics.h - Saving and merging observers --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_STATISTICS_H
#define QGRAPH_LIB_CALIBRATE_STATISTICS_H

#include "Calibrate/Fingerprint.h"
#include "Calibrate/Observer.h"
#include "qgraph/Dialect/QGraph.h"

namespace mlir::qgraph {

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

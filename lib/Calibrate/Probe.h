//===- Probe.h - A site under calibration -----------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_PROBE_H
#define QGRAPH_LIB_CALIBRATE_PROBE_H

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

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_PROBE_H

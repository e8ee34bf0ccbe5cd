//===- Probe.h - A site under calibration -----------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_PROBE_H
#define QGRAPH_LIB_CALIBRATE_PROBE_H

#include "Calibrate/Observer.h"
#include "qgraph/Dialect/QGraph.h"

namespace mlir::qgraph {

struct Probe {
  AnnotateOp op;
  /// Those of the site's sharing group.
  Codes codes;
  std::shared_ptr<Observer> observer;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_PROBE_H

//===- ManualRange.h - Ranges that were set by hand -------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_MANUALRANGE_H
#define QGRAPH_LIB_CALIBRATE_MANUALRANGE_H

#include "Dialect/Common.h"
#include "qgraph/Dialect/QGraph.h"

namespace mlir::qgraph {

/// Sets the range, and keeps a copy that shows a later edit.
inline void setCalibratedRange(AnnotateOp site, ArrayRef<float> range) {
  site.setRange(range);
  site->setDiscardableAttr(kCalibratedAttr, site.getRangeAttr());
}

/// Whether the site has a range that is not the one from calibration.
inline bool hasManualRange(AnnotateOp site) {
  return site.getRange() &&
         site.getRangeAttr() != site->getDiscardableAttr(kCalibratedAttr);
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_MANUALRANGE_H

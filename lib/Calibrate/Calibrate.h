//===- Calibrate.h - Stage 2: ranges from sample runs -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_CALIBRATE_H
#define QGRAPH_LIB_CALIBRATE_CALIBRATE_H

#include "Calibrate/Observer.h"
#include "Calibrate/Sampling.h"
#include "Dialect/Common.h"
#include "qgraph/Dialect/QGraph.h"

#include <map>

namespace mlir::qgraph {

/// What the first calibration of a float model saw, so that other annotations
/// of that model run only for the tensors that it did not watch.
struct Observations {
  /// Observes the dynamic sites, in case a search makes them static.
  std::string spareObserver = "minmax";
  /// By the tensor's number in the model, and the observer's name.
  std::map<std::pair<size_t, std::string>, std::shared_ptr<Observer>> observers;
};

struct StatisticsFiles {
  ArrayRef<std::string> merged;
  StringRef saved;
};

/// The path of `sampling` may be empty.
LogicalResult calibrate(ModuleOp module, Sampling sampling,
                        StatisticsFiles files, Observations *known = nullptr);

/// Once the input of a function has its range, the function says the rest:
///
/// - Its flat ends, such as GELU's below -3, are cut from that range, so that
///   the codes go where the result varies.
/// - A fixed scale that its results leave mostly unused, or exceed, is moved by
///   a power of two.
/// - A function too steep for its input's steps keeps a float input.
void fitFunctions(ModuleOp module);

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

#endif // QGRAPH_LIB_CALIBRATE_CALIBRATE_H

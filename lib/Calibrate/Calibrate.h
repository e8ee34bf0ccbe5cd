//===- Calibrate.h - Stage 2: ranges from sample runs -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_CALIBRATE_H
#define QGRAPH_LIB_CALIBRATE_CALIBRATE_H

#include "Calibrate/Observer.h"
#include "Calibrate/Sampling.h"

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

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_CALIBRATE_H

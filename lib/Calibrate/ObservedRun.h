//===- ObservedRun.h - Running samples through an observed model -*- C++
//-*-===//

#ifndef QGRAPH_LIB_CALIBRATE_OBSERVEDRUN_H
#define QGRAPH_LIB_CALIBRATE_OBSERVEDRUN_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "qrt/qrt.h"

namespace mlir::qgraph {

struct Observation {
  /// What each qkernel.observe calls, with its site and its tensor.
  qrt_status (*observe)(qrt_context *, int64_t, const qrt_tensor *);
  /// What that gets from qrt_cpu_context_user_data.
  void *userData;
  StringRef samples;
  int threads;
  /// Where a bad sample is reported.
  Location loc;
};

/// Runs `copy`, which is `module` with qkernel.observe ops, on each sample.
/// Sets `entry` if it is empty.
LogicalResult runObserved(ModuleOp module, OwningOpRef<ModuleOp> copy,
                          const Observation &observation, std::string &entry);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_OBSERVEDRUN_H

//===- ObservedRun.h - Showing a model's tensors to callbacks ---*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_OBSERVEDRUN_H
#define QGRAPH_LIB_CALIBRATE_OBSERVEDRUN_H

#include "Calibrate/Sampling.h"
#include "Execution/Executable.h"
#include "qgraph/Watch.h"

namespace mlir::qgraph {

/// A module that shows f32 tensors to callbacks while it runs.
class WatchedProgram {
public:
  /// Inserts an op that shows `tensor` to `watcher`: in the canonical form of
  /// `layout`, or without one in whatever order is cheapest.
  void watch(OpBuilder &builder, Value tensor, Watcher watcher,
             const Layout &layout = {});
  /// This object must stay where it is from here on. Statistics do not need
  /// the last bits of a float.
  LogicalResult compile(OwningOpRef<ModuleOp> module, StringRef entry,
                        int threads, bool isForStatistics = false);
  llvm::Expected<SmallVector<HostTensor>> run(ArrayRef<HostTensor> inputs) {
    return executable->run(inputs);
  }

private:
  std::vector<Watcher> watchers;
  std::unique_ptr<Executable> executable;
};

/// Runs a copy of `module` on each sample, without rounding what is only
/// annotated. Sets `entry` to the function that ran.
LogicalResult watchRuns(ModuleOp module, ArrayRef<Watch> watches,
                        const Sampling &sampling, std::string *entry = nullptr);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_OBSERVEDRUN_H

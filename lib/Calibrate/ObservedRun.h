//===- ObservedRun.h - Showing a model's tensors to callbacks ---*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_OBSERVEDRUN_H
#define QGRAPH_LIB_CALIBRATE_OBSERVEDRUN_H

#include "Calibrate/Sampling.h"
#include "Execution/Executable.h"
#include "qgraph/Watch.h"

namespace mlir::qgraph {

/// A module that runs on the host to answer a question, and may show f32
/// tensors to callbacks meanwhile.
class WatchedProgram {
public:
  enum class Purpose {
    /// The code is that of quant-run.
    Exact,
    /// The last bits of a float do not matter.
    Statistics,
    /// Compiling would take longer than all runs.
    FewRuns
  };

  /// Inserts an op that shows `tensor` to `watcher`: in the canonical form of
  /// `layout`, or without one in whatever order is cheapest.
  void watch(OpBuilder &builder, Value tensor, Watcher watcher,
             const Layout &layout = {});
  /// This object must stay where it is from here on. Warnings are left to
  /// whoever compiles the model itself.
  LogicalResult compile(OwningOpRef<ModuleOp> module, StringRef entry,
                        int threads, Purpose purpose = Purpose::Exact);
  int64_t getWeightBytes() const { return executable->getWeightBytes(); }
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

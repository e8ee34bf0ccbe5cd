//===- Watched.h - A program that shows its tensors to callbacks *- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_REPORT_WATCHED_H
#define QGRAPH_TOOLS_QUANT_RUN_REPORT_WATCHED_H

#include "Execution/Executable.h"
#include "mlir/IR/Builders.h"

#include <functional>

namespace mlir::qgraph {

class WatchedProgram {
public:
  /// Gets the elements of a tensor, in no particular order.
  using Watcher = std::function<void(ArrayRef<float>)>;

  /// Has each run call `watcher` at the builder's place.
  void watch(OpBuilder &builder, Value tensor, Watcher watcher);
  /// For the CPU. This object must stay where it is from then on.
  LogicalResult compile(OwningOpRef<ModuleOp> module, StringRef entry,
                        int threads);
  llvm::Error run(ArrayRef<HostTensor> inputs) {
    return executable->run(inputs).takeError();
  }

private:
  std::vector<Watcher> watchers;
  std::unique_ptr<Executable> executable;
};

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_REPORT_WATCHED_H

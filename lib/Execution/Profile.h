//===- Profile.h - The time of each call of a run ---------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_PROFILE_H
#define QGRAPH_LIB_EXECUTION_PROFILE_H

#include "Lowering/Calls/Program.h"
#include "mlir/IR/BuiltinOps.h"

#include <chrono>

namespace mlir::qgraph {

class Profile {
public:
  struct Entry {
    RunStep step;
    /// Since this was last set to 0.
    double milliseconds = 0;
  };

  /// Reads the clock around each step of a lowered module. Returns the symbol
  /// that the JIT must define. This object must stay where it is.
  std::pair<std::string, void *> instrument(ModuleOp module);

  /// In program order.
  std::vector<Entry> entries;

private:
  static void readClock(Profile *profile, int64_t finished);

  std::chrono::steady_clock::time_point start;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_PROFILE_H

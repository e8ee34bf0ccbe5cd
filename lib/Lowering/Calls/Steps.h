//===- Steps.h - What each call of a run is for -----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_CALLS_STEPS_H
#define QGRAPH_LIB_LOWERING_CALLS_STEPS_H

#include "mlir/IR/Operation.h"

namespace mlir::qgraph {

struct RunStep {
  /// The layer, and the runtime's call or what a generated kernel does.
  StringRef name, kind, shapes;
};

/// The op's location, with a step that `readStep` finds in it.
Location locateStep(Operation *op, StringRef kind);
/// The kind of a generated kernel's step, such as "loops(exp,reduce)".
std::string describeLoops(Operation *kernel);
std::optional<RunStep> readStep(Location loc);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_CALLS_STEPS_H

//===- Meaning.h - What the results of a model stand for --------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_MEANING_H
#define QGRAPH_TOOLS_QUANT_RUN_MEANING_H

#include "Evaluate/OutputMetrics.h"
#include "Numerics/Grid.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

struct Meaning {
  /// That of a result which is passed as integers.
  std::optional<Grid> getGrid(size_t result) const {
    return result < grids.size() ? grids[result] : std::nullopt;
  }

  OutputMetrics metrics;
  SmallVector<std::optional<Grid>> grids;
};

/// How much of a model is read for its meaning. The graph takes a stage 0.
enum class Reading { None, Signature, Graph };

/// Gives what it can, and no error: compiling the model reports those.
Meaning readMeaning(ModuleOp module, StringRef entry, Reading reading);

/// "fused" or "lowered", or nothing if `module` still has its layers.
StringRef findLateStage(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_MEANING_H

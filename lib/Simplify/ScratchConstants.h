//===- ScratchConstants.h - Freeing replaced weights ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_SIMPLIFY_SCRATCHCONSTANTS_H
#define QGRAPH_LIB_SIMPLIFY_SCRATCHCONSTANTS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace mlir::qgraph {

/// A context keeps each resource for ever, so every rewrite of the weights
/// would add a copy of them.
class ScratchConstants {
public:
  /// Never frees those of `module`.
  void protect(ModuleOp module);
  /// Frees those that the last sweep found, and that `module` does not use.
  void sweep(ModuleOp module) { replace(find(module)); }
  /// Frees all that the last sweep found.
  void sweepAll() { replace({}); }

private:
  using Entries = DenseSet<DialectResourceBlobManager::BlobEntry *>;
  static Entries find(ModuleOp module);
  void replace(Entries used);

  Entries kept, live;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SIMPLIFY_SCRATCHCONSTANTS_H

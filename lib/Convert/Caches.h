//===- Caches.h - Key-value caches in fewer bits ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CONVERT_CACHES_H
#define QGRAPH_LIB_CONVERT_CACHES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// The bits of the format that `kv-cache` names. Reports an unknown name.
FailureOr<unsigned> parseCacheFormat(Location loc, StringRef name);

/// Reports a model that has no cache, or one that cannot have these bits.
LogicalResult verifyCaches(ModuleOp module, unsigned bits);

/// The results of `function` that are such caches.
SmallVector<unsigned> findCacheResults(func::FuncOp function);

struct KeyCache {
  BlockArgument argument;
  /// [..., heads, tokens, width]
  Value newRows;
};

/// The caches of `function` that may have a `qgraph.center` at no cost, since a
/// softmax undoes what it adds to the scores.
SmallVector<KeyCache> findKeyCaches(func::FuncOp function,
                                    ArrayRef<Layer> layers);

/// Stores each cache as the rows of qgraph.encode_rows. `module` has had stage
/// 0, and 32 bits change nothing.
LogicalResult encodeCaches(ModuleOp module, unsigned bits);

/// Gives such caches their f32 type back, but still rounds each row. The model
/// then has its own results and the signature of its source.
void simulateEncodedCaches(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CONVERT_CACHES_H

//===- Sizes.h - Limits and assumptions on sizes ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_SIMPLIFY_SIZES_H
#define QGRAPH_LIB_SIMPLIFY_SIZES_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

/// Reports a tensor too large to hold, before any stage tries to.
LogicalResult verifySizeLimits(ModuleOp module);

/// Asserts what the ops assume of dynamic sizes. Upstream leaves a mismatch
/// undefined, and its canonicalization erases the evidence.
void assertDynamicSizes(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SIMPLIFY_SIZES_H

//===- Simplify.h - Simplification between rewrites -------------*- C++ -*-===//

#ifndef QGRAPH_LIB_SIMPLIFY_SIMPLIFY_H
#define QGRAPH_LIB_SIMPLIFY_SIMPLIFY_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::qgraph {

/// Canonicalizes together with `patterns`, resolves shape queries, and removes
/// common and dead code.
void simplify(Operation *root, RewritePatternSet patterns);
void simplify(Operation *root);
/// Only CSE. Returns whether it changed anything.
bool mergeDuplicates(Operation *root);
/// Erases the ops whose results nothing reads, and changes no other.
void eraseDeadOps(Operation *root);
/// Replaces each annotation with its input.
void dropAnnotations(Operation *root);

/// Puts each constant, with its annotations, right before its first reader. No
/// other op moves, so the model's fingerprint stays the same.
void moveConstantsToReaders(Operation *root);
/// The operands of `op`, and the values that its regions read from outside.
SetVector<Value> getInputsAndCaptures(Operation *op);

/// Reports a tensor too large to hold, before any stage tries to.
LogicalResult verifySizeLimits(ModuleOp module);

/// Asserts what the ops assume of dynamic sizes. Upstream leaves a mismatch
/// undefined, and its canonicalization erases the evidence.
void assertDynamicSizes(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SIMPLIFY_SIMPLIFY_H

//===- KeyCenters.h - The mean key of each head -----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_KEYCENTERS_H
#define QGRAPH_LIB_QUANTIZE_KEYCENTERS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

/// Gives each cache of keys a `qgraph.center`, if its function runs on made-up
/// tokens. Any center gives the right results, so nothing is reported if not.
void measureKeyCenters(ModuleOp module, int threads);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_KEYCENTERS_H

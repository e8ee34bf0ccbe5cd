//===- Functions.h - Fitting the scales around a function -------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_FUNCTIONS_H
#define QGRAPH_LIB_CALIBRATE_FUNCTIONS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

/// Once the input of a function has its range, the function says the rest:
///
/// - Its flat ends, such as GELU's below -3, are cut from that range, so that
///   the codes go where the result varies.
/// - A fixed scale that its results leave mostly unused, or exceed, is moved by
///   a power of two.
/// - A function too steep for its input's steps keeps a float input.
void fitFunctions(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_FUNCTIONS_H

//===- ScalarOps.h - Scalar arithmetic at compile time ----------*- C++ -*-===//
//
// Every number is a double. An integer is held as its signed value, except that
// an i1 is 0 or 1.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_ANALYSIS_SCALAROPS_H
#define QGRAPH_LIB_ANALYSIS_SCALAROPS_H

#include "mlir/IR/Operation.h"

#include <functional>

namespace mlir::qgraph {

/// Fails where the op's result is undefined, or no double holds it.
using ScalarFunction = std::function<std::optional<double>(ArrayRef<double>)>;

/// What an arith or math op computes, rounded to its result type. Empty for an
/// op that is not known.
ScalarFunction getScalarFunction(Operation *op);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_SCALAROPS_H

//===- HostMath.h - Faster float code for the host's loops ------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_HOSTMATH_H
#define QGRAPH_LIB_EXECUTION_HOSTMATH_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

/// Rewrites exp, erf and running maxima in the CPU's generated kernels. They
/// stay within a few ulp and keep NaN, but an exp below 2e-38 may be 0.
void speedUpHostMath(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_HOSTMATH_H

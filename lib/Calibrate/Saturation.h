//===- Saturation.h - Narrows the input range of a table --------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_SATURATION_H
#define QGRAPH_LIB_CALIBRATE_SATURATION_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

/// Cuts the flat ends of each function, such as GELU below -3, from the
/// calibrated range of its input. The codes then go where the result varies.
void narrowFunctionInputs(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_SATURATION_H

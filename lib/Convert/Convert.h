//===- Convert.h - Stage 3: annotations to Q/DQ ops -------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CONVERT_CONVERT_H
#define QGRAPH_LIB_CONVERT_CONVERT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

LogicalResult convert(ModuleOp module);

/// Makes integers of the arguments and results marked `qgraph.quantized`.
LogicalResult quantizeBorders(ModuleOp module);
/// Gives `function` the type that it had before that, and keeps its roundings.
void restoreFloatBorders(func::FuncOp function, FunctionType type);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CONVERT_CONVERT_H

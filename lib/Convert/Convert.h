//===- Convert.h - Stage 3: annotations to Q/DQ ops -------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CONVERT_CONVERT_H
#define QGRAPH_LIB_CONVERT_CONVERT_H

#include "Numerics/Grid.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

LogicalResult convert(ModuleOp module);

/// Makes integers of the arguments and results marked `qgraph.quantized`.
LogicalResult quantizeBorders(ModuleOp module);
/// The scale and zero point in the qgraph.quantized attribute that this leaves.
std::optional<Grid> readBorderGrid(Attribute description);
/// Gives `function` the type that it had in float, and keeps its roundings.
void restoreFloatBorders(func::FuncOp function, FunctionType type);
/// Takes the type of a function of one block from its body.
void updateSignature(func::FuncOp function);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CONVERT_CONVERT_H

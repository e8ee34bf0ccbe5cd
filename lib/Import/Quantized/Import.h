//===- Import.h - Quantized and half-precision models -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_IMPORT_QUANTIZED_IMPORT_H
#define QGRAPH_LIB_IMPORT_QUANTIZED_IMPORT_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

/// Replaces the casts of the upstream quant dialect with qgraph ops, and its
/// types with their storage. This must precede all folding, which cancels a
/// qcast against its dcast.
LogicalResult importQuantDialect(ModuleOp module);

/// Makes f32 of all f16 and bf16 arithmetic, if some product is of that kind.
/// Leaves dead code behind.
void widenHalfPrecision(ModuleOp module);

/// Raises the quantization arithmetic and integer products of a simplified
/// module to Q/DQ form. Returns whether that may have left dead code.
bool raiseQuantization(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_IMPORT_QUANTIZED_IMPORT_H

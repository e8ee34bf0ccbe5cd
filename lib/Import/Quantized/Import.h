//===- Import.h - Quantized and half-precision models -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_IMPORT_QUANTIZED_IMPORT_H
#define QGRAPH_LIB_IMPORT_QUANTIZED_IMPORT_H

#include "Import/Quantized/Conversions.h"
#include "Import/Quantized/Steps.h"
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

/// What computes a scalar from `source`. A fake-quantize has both parts.
struct Formula {
  BodyValue source;
  std::optional<Conversion> quantize, dequantize;
};

/// The formula whose last step computes `end`.
std::optional<Formula> matchFormula(BodyValue end);

/// Whether `op` sums products of 8-bit integers in 32 bits, as a layer.
bool isIntegerProduct(Operation *op);
/// Whether `value` is the result of one, behind views and biases.
bool isAccumulator(Value value);

/// Replaces an integer product with the f32 one on dequantized operands.
/// Returns whether `op` was one.
bool raiseIntegerProduct(ConversionBuilder &builder, linalg::LinalgOp op);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_IMPORT_QUANTIZED_IMPORT_H

//===- IntegerProducts.h - Products of integers -----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_IMPORT_QUANTIZED_INTEGERPRODUCTS_H
#define QGRAPH_LIB_IMPORT_QUANTIZED_INTEGERPRODUCTS_H

#include "Import/Quantized/Conversions.h"

namespace mlir::qgraph {

/// Whether `op` sums products of 8-bit integers in 32 bits, as a layer.
bool isIntegerProduct(Operation *op);
/// Whether `value` is the result of one, behind views and biases.
bool isAccumulator(Value value);

/// Replaces an integer product with the f32 one on dequantized operands.
/// Returns whether `op` was one.
bool raiseIntegerProduct(ConversionBuilder &builder, linalg::LinalgOp op);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_IMPORT_QUANTIZED_INTEGERPRODUCTS_H

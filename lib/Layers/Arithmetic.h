//===- Arithmetic.h - Sums, differences and products of elements *- C++ -*-===//

#ifndef QGRAPH_LIB_LAYERS_ARITHMETIC_H
#define QGRAPH_LIB_LAYERS_ARITHMETIC_H

#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// The operand of an add that comes straight from a quantized product. The add
/// joins that product's epilogue, so this side is never stored or rounded.
const LayerOperand *
findAccumulatorSide(const Layer &add,
                    function_ref<bool(Value)> isQuantizedProduct);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LAYERS_ARITHMETIC_H

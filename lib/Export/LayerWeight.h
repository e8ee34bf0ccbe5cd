//===- LayerWeight.h - A layer's codes and scales in Q/DQ form --*- C++ -*-===//

#ifndef QGRAPH_LIB_EXPORT_LAYERWEIGHT_H
#define QGRAPH_LIB_EXPORT_LAYERWEIGHT_H

#include "Numerics/PackedMatrix.h"
#include "qgraph/Layer.h"
#include "llvm/Support/Error.h"

namespace mlir::qgraph {

/// Whether the layer has a weight that is computed from integers.
bool hasQuantizedWeight(const Layer &layer);

/// In canonical form, in which the experts of a moe layer share one matrix.
SmallVector<int64_t> getWeightShape(const Layer &layer);

/// Rows of a quantized weight that is a matrix, without changing any value.
llvm::Expected<PackedMatrix> readWeightRows(const Layer &layer, int64_t begin,
                                            int64_t count);

/// Fails on what is neither float nor int8 by tensor or by token.
llvm::Expected<InputQuantization> getInputQuantization(const Layer &layer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXPORT_LAYERWEIGHT_H

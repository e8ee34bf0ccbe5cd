//===- WeightMatrix.h - Questions about matrix layers -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_WEIGHTMATRIX_H
#define QGRAPH_LIB_ALGORITHMS_WEIGHTMATRIX_H

#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Weights.h"

namespace mlir::qgraph {

/// Whether no other layer reads the weight. Changing a shared one would untie
/// it, and store it twice.
bool ownsWeight(const Layer &layer);
/// Equal for layers that read the same channels of one tensor in one block.
using InputKey = std::tuple<Value, ArrayRef<int64_t>, Block *>;
InputKey getInputKey(const Layer &layer);

/// The annotation of a matrix layer's weight, if it has a plain spec whose rows
/// and columns are those of WeightMatrix.
AnnotateOp findWeightSite(const Layer &layer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_WEIGHTMATRIX_H

//===- Queries.h - Small questions about ops and values ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANALYSIS_QUERIES_H
#define QGRAPH_LIB_ANALYSIS_QUERIES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qgraph/Matching.h"

namespace mlir::qgraph {

/// Whether `value` views an annotated or a quantized tensor, which no rewrite
/// may rescale.
bool hasFixedScale(Value value);

/// Whether `op` reduces one tensor, as for a mean or a variance.
bool computesStatistic(Operation *op);

/// Whether `value` is a function of such a reduction alone.
bool isStatistic(Value value);

/// What a tensor.pad pads with, or what fills the tensor that a
/// tensor.insert_slice writes into.
std::optional<double> getPaddingValue(Operation *op);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_QUERIES_H

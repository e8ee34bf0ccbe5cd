//===- Queries.h - Small questions about ops and values ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANALYSIS_QUERIES_H
#define QGRAPH_LIB_ANALYSIS_QUERIES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qgraph {

/// Whether `use` reads elements, rather than just a shape.
bool readsElements(OpOperand &use);

/// The only use of `value`, not counting queries of its shape and inits that
/// are overwritten. Null if there are more or none.
OpOperand *getOnlyUse(Value value);

/// Which axis of an operand each loop indexes, or -1. Fails unless every axis
/// is indexed by one loop, or is a unit axis indexed by 0.
std::optional<SmallVector<int64_t>> getAxisOfLoop(linalg::LinalgOp op,
                                                  OpOperand *operand);

/// out + a * b, and nothing else.
bool isMultiplyAccumulate(Block &body);

/// The one value of all elements, also for a fill of dynamic size.
std::optional<double> readFill(Value tensor);

/// Whether an accumulator's init is all zeros, or undefined.
bool isZeroInit(Value init);

/// Whether `value` is a constant that varies only along `channelAxes`.
bool isBias(Value value, ArrayRef<int64_t> channelAxes);

/// Whether `value` views an annotated or a quantized tensor, which no rewrite
/// may rescale.
bool hasFixedScale(Value value);

/// Whether `op` reduces one tensor, as for a mean or a variance.
bool computesStatistic(Operation *op);

/// Whether `value` is a function of such a reduction alone.
bool isStatistic(Value value);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_QUERIES_H

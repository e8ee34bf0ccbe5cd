//===- Gathers.h - Generics that read by computed indices -------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANALYSIS_GATHERS_H
#define QGRAPH_LIB_ANALYSIS_GATHERS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::qgraph {

/// The reads of outer tensors in a generic that writes each element once.
SmallVector<tensor::ExtractOp> getExtracts(Operation *op);

/// The reads whose elements a generic yields unchanged. There are several if
/// `scf.if` chooses among them, and none if the op is no gather.
SmallVector<tensor::ExtractOp> getGatheredElements(Operation *op);

/// The same, but none unless the result holds f32 and is no constant.
SmallVector<tensor::ExtractOp> getGatheredActivations(Operation *op);

/// The index of `element` into `axis`, at each position along that axis of the
/// result. Fails if it depends on data, dynamic sizes or other axes.
std::optional<std::vector<double>> evaluateIndex(tensor::ExtractOp element,
                                                 int64_t axis);

/// Whether position i along `axis` of the result reads position i.
bool keepsAxis(tensor::ExtractOp element, int64_t axis);

/// The loop of the gather that runs over all of `axis` of what `element` reads,
/// if nothing else in the gather depends on that loop.
std::optional<unsigned> getCopyingLoop(tensor::ExtractOp element, int64_t axis);

/// Copies the body of the gather, with `inputs` for its arguments and without
/// `element`. Returns the index of `element` into `axis`, as an i64.
Value cloneIndex(ImplicitLocOpBuilder &b, tensor::ExtractOp element,
                 int64_t axis, ValueRange inputs);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_GATHERS_H

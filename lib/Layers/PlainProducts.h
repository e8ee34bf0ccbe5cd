//===- PlainProducts.h - Products that miss the kernels ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_LAYERS_PLAINPRODUCTS_H
#define QGRAPH_LIB_LAYERS_PLAINPRODUCTS_H

#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// What an estimate of work takes for a dynamic size.
constexpr int64_t kUsualSize = 128;

/// How often `op` runs. A loop whose bounds are not constant counts once.
double countTrips(Operation *op);

/// Names each contraction and convolution that is neither a kernel op nor one
/// of `layers`, with its share of the module's multiply-adds.
void warnOfPlainProducts(Operation *model, ArrayRef<Layer> layers = {});

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LAYERS_PLAINPRODUCTS_H

//===- Products.h - What all products share ---------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_LAYERS_PRODUCTS_H
#define QGRAPH_LIB_LAYERS_PRODUCTS_H

#include "Analysis/Queries.h"
#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Kind.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// The traits that every product has.
KindTraits getProductTraits(CanonicalForm form);

/// The axes of a linear or conv2d result that count output channels.
ArrayRef<int64_t> getChannelAxes(const Layer &layer);

/// These read only the indexing maps of `op`, and neither its body nor types.
std::optional<Layer> matchContraction(linalg::LinalgOp op);
std::optional<Layer> matchConvolution(linalg::LinalgOp op);

/// Takes over the reshapes, the padding and the spreading around a convolution.
void completeConvolution(Layer &layer);

/// What an estimate of work takes for a dynamic size.
constexpr int64_t kUsualSize = 128;

/// How often `op` runs. A loop whose bounds are not constant counts once.
double countTrips(Operation *op);

/// Names each contraction and convolution that is neither a kernel op nor one
/// of `layers`, with its share of the module's multiply-adds.
void warnOfPlainProducts(Operation *model, ArrayRef<Layer> layers = {});

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LAYERS_PRODUCTS_H

//===- Products.h - What all products share ---------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_LAYERS_PRODUCTS_H
#define QGRAPH_LIB_LAYERS_PRODUCTS_H

#include "Analysis/Queries.h"
#include "qgraph/Kind.h"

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

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LAYERS_PRODUCTS_H

//===- Validity.h - Checking what a host's matcher returns ------*- C++ -*-===//

#ifndef QGRAPH_LIB_LAYERS_VALIDITY_H
#define QGRAPH_LIB_LAYERS_VALIDITY_H

#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// Reports, at `op`, where the layer matched on it breaks the rules of Layer.h.
LogicalResult verifyMatch(Operation *op, const Layer &layer);

/// Like findLayers, but fails after reporting a matcher's mistake, where that
/// returns no layers. A pass calls this before it relies on findLayers.
FailureOr<std::vector<Layer>> findValidLayers(Operation *root);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LAYERS_VALIDITY_H

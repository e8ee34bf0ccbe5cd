//===- PackWeights.h - Rounds weights into packed matrices ------*- C++ -*-===//

#ifndef QGRAPH_LIB_TRANSFORMS_PACKWEIGHTS_H
#define QGRAPH_LIB_TRANSFORMS_PACKWEIGHTS_H

#include "Layers/Views.h"
#include "qgraph/Dialect/QGraph.h"

#include <map>

namespace mlir::qgraph {

class WeightPacker {
public:
  /// The value that replaces `op`, whose spec has groups. Weights that are one
  /// matrix under one spec, such as an embedding and its head, are packed once.
  FailureOr<Value> pack(AnnotateOp op);

private:
  /// The stored constant, the spec, and the view of the one as a matrix.
  using Key = std::tuple<const void *, const void *, SmallVector<int64_t>>;
  std::map<Key, Value> packed;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TRANSFORMS_PACKWEIGHTS_H

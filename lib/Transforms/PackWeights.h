//===- PackWeights.h - Rounds weights into packed matrices ------*- C++ -*-===//

#ifndef QGRAPH_LIB_TRANSFORMS_PACKWEIGHTS_H
#define QGRAPH_LIB_TRANSFORMS_PACKWEIGHTS_H

#include "qgraph/Dialect/QGraph.h"

#include <map>

namespace mlir::qgraph {

class WeightPacker {
public:
  /// The value that replaces `op`, whose spec has groups. Weights that are one
  /// matrix under one spec, such as an embedding and its head, are packed once.
  FailureOr<Value> pack(AnnotateOp op);

private:
  /// By a hash of their contents.
  std::map<std::pair<uint64_t, uint64_t>, ReconstructOp> packed;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TRANSFORMS_PACKWEIGHTS_H

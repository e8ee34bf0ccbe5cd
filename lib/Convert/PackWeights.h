//===- PackWeights.h - Puts packed matrices in place of weights -*- C++ -*-===//

#ifndef QGRAPH_LIB_CONVERT_PACKWEIGHTS_H
#define QGRAPH_LIB_CONVERT_PACKWEIGHTS_H

#include "Convert/GroupedWeight.h"
#include "Numerics/PackedMatrix.h"

#include <map>

namespace mlir::qgraph {

class WeightPacker {
public:
  /// The value that replaces `op`, whose spec has groups. Weights that are one
  /// matrix under one spec, such as an embedding and its head, are packed once.
  FailureOr<Value> pack(AnnotateOp op);
  /// The same, with codes that are already chosen.
  Value place(const GroupedWeight &weight, const PackedMatrix &matrix);

private:
  /// By a hash of their contents.
  std::map<std::pair<uint64_t, uint64_t>, ReconstructOp> packed;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CONVERT_PACKWEIGHTS_H

//===- UnusedTensors.h - Tensors that no argument takes ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_UNUSEDTENSORS_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_UNUSEDTENSORS_H

#include "Formats/Checkpoints/Checkpoint.h"

namespace mlir::qgraph {

/// A stored weight that a float argument has taken.
struct BoundWeight {
  StringRef name;
  /// Whether the graph would be wrong without the bias of its layer.
  bool needsBias;
  /// Whether it is an operand of a product, rather than only a table.
  bool isMultiplied;
};

/// Fails if a tensor that has not been read shows that the checkpoint is for
/// another graph: it belongs to a bound layer, or its name tells what it does.
llvm::Error checkUnusedTensors(const Checkpoint &checkpoint,
                               ArrayRef<BoundWeight> bound);

/// False also if it cannot be read as floats.
bool holdsOnlyZeros(const CheckpointTensor &tensor);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_UNUSEDTENSORS_H

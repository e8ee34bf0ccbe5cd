//===- WeightSource.h - A weight made of rows of stored ones ----*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_WEIGHTSOURCE_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_WEIGHTSOURCE_H

#include "Formats/Checkpoints/Checkpoint.h"

namespace mlir::qgraph {

/// The rows of one or more stored weights, one after the other.
struct WeightSource {
  struct Piece {
    /// That of a dense tensor, or "layer.weight" for a packed layer.
    std::string name;
    /// The dense tensor, or the codes of the packed layer.
    CheckpointTensor *tensor = nullptr;
    /// How many rows the stored weight must have; negative for any number.
    int64_t storedRows = -1;
    /// The rows to take; all if `count` is negative.
    int64_t begin = 0, count = -1;
  };

  /// At least one.
  SmallVector<Piece, 1> pieces;
  bool isPacked = false;
  /// If positive, the rows are cut into that many matrices, one an expert.
  int64_t numExperts = 0;

  /// Equal for sources with the same values.
  std::string getKey() const;
  std::string describe() const;

  /// For dense pieces. Reads only headers.
  llvm::Expected<SmallVector<int64_t>> getDenseShape() const;
  llvm::Expected<HostTensor> readDense(qrt_dtype dtype) const;

  /// For packed pieces. `shape` is that of the whole weight, and its negative
  /// extents are filled in. Gives one matrix if the pieces agree in their
  /// groups, permutations and types of scales, and else one for each.
  llvm::Expected<std::vector<PackedMatrix>>
  readPacked(Checkpoint &checkpoint, MutableArrayRef<int64_t> shape) const;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_WEIGHTSOURCE_H

//===- WeightMapper.h - Finding an argument in a checkpoint -----*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_WEIGHTMAPPER_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_WEIGHTMAPPER_H

#include "Formats/Checkpoints/WeightSource.h"

namespace mlir::qgraph {

/// Maps the names of a function's arguments to those of a checkpoint.
/// docs/guide/weights.md has the rules.
class WeightMapper {
public:
  /// The stored weights that `arguments` name exactly go to no other argument.
  WeightMapper(Checkpoint &checkpoint, ArrayRef<TensorSignature> arguments);

  /// Nothing if the argument stays an input. Fails if its name is ambiguous.
  llvm::Expected<std::optional<WeightSource>>
  find(const TensorSignature &argument);

private:
  /// Pieces with only their names and rows, or none.
  using Pieces = llvm::Expected<SmallVector<WeightSource::Piece, 1>>;

  bool isStored(StringRef name);
  /// The stored name that equals `name` but for a prefix, or an empty one.
  llvm::Expected<std::string> findName(StringRef name);
  Pieces findAll(ArrayRef<std::string> names, int64_t storedRows = -1);
  Pieces findWhole(const TensorSignature &argument);
  Pieces findInFused(const TensorSignature &argument);
  Pieces findParts(const TensorSignature &argument);
  Pieces findExperts(const TensorSignature &argument);

  Checkpoint &checkpoint;
  /// The leading extent of each argument; negative if it is dynamic or absent.
  llvm::StringMap<int64_t> argumentRows;
  /// Stored names by their usual form, and by what a prefix leaves of that.
  llvm::StringMap<SmallVector<StringRef, 1>> byForm, bySuffix;
  /// For a stored name, the usual form of the name that it was found by.
  llvm::StringMap<std::string> claims;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_WEIGHTMAPPER_H

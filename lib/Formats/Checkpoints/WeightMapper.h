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
  /// The stored name that equals `name` but for a prefix, or an empty one.
  llvm::Expected<std::string> findName(StringRef name);
  /// Gives the pieces their stored names and tensors. False if the checkpoint
  /// lacks the first; lacking a later one is an error.
  llvm::Expected<bool> resolve(WeightSource &source, bool isFloat);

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

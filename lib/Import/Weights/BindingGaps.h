//===- BindingGaps.h - What binding leaves on both sides --------*- C++ -*-===//

#ifndef QGRAPH_LIB_IMPORT_WEIGHTS_BINDINGGAPS_H
#define QGRAPH_LIB_IMPORT_WEIGHTS_BINDINGGAPS_H

#include "Formats/Checkpoints/WeightSource.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

/// The arguments that a checkpoint has no tensor for, and its tensors that no
/// argument takes. Some of either mean that it is for another graph.
class BindingGaps {
public:
  BindingGaps(Location loc, StringRef path, const Checkpoint &checkpoint)
      : loc(loc), path(path), checkpoint(checkpoint) {}

  void addBound(BlockArgument argument, const WeightSource &weight);
  /// `isWeight` is false for an input of the model.
  void addUnbound(BlockArgument argument, bool isWeight);

  /// The weights that the graph multiplies by.
  const DenseSet<const WeightSource *> &getMultiplied() const {
    return multiplied;
  }

  /// Fails if a weight is missing, or if an unused tensor shows that the graph
  /// is wrong. Call it once the bound tensors have been read.
  LogicalResult check(bool allowsMissing) const;

  /// A few names, starting with those that are close to an argument's.
  std::string listUnused() const;

private:
  Location loc;
  StringRef path;
  const Checkpoint &checkpoint;
  std::vector<std::pair<BlockArgument, const WeightSource *>> bound;
  DenseSet<const WeightSource *> multiplied;
  SmallVector<StringRef> unboundNames;
  SmallVector<BlockArgument> missing;
};

/// The argument's place in the text, or else its function's.
Location getArgumentLoc(BlockArgument argument);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_IMPORT_WEIGHTS_BINDINGGAPS_H

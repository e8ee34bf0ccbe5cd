//===- Origins.h - The stored weights that layers came from -----*- C++ -*-===//

#ifndef QGRAPH_LIB_EXPORT_ORIGINS_H
#define QGRAPH_LIB_EXPORT_ORIGINS_H

#include "Formats/Checkpoints/WeightMapper.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// Says that some rows of a layer's weight are rows of a stored one.
struct Origin {
  const Layer *layer = nullptr;
  /// "module.weight" in the checkpoint, and the rows that it has.
  std::string stored;
  int64_t storedRows = 0;
  /// The first row in the layer and in the stored weight.
  int64_t layerBegin = 0, storedBegin = 0;
  int64_t count = 0;
};

/// "module" for "module_1", which is the name of its second layer.
StringRef dropOrdinal(StringRef name);

/// Finds layers, which are named by their module paths, in a checkpoint.
class OriginFinder {
public:
  using Origins = llvm::Expected<SmallVector<Origin, 1>>;

  /// The weights of `layers` are matrices.
  OriginFinder(Checkpoint &checkpoint, ArrayRef<const Layer *> layers);

  /// Whether the checkpoint has a weight by the layer's name. Reads no values.
  llvm::Expected<bool> isStored(const Layer &layer);

  /// These fail unless the shapes agree and, if the layer is quantized, its
  /// weight is a rounding of the stored one.
  Origins find(const Layer &layer);
  /// For a layer that shares the weight of `owner`.
  Origins findShared(const Layer &layer, const Layer &owner);

private:
  llvm::Expected<std::optional<WeightSource>> findMatrix(const Layer &layer);
  Origins findExperts(const Layer &layer);
  Origins compare(const Layer &layer, const WeightSource &source);

  Checkpoint &checkpoint;
  WeightMapper mapper;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXPORT_ORIGINS_H

//===- Export.h - The steps of exporting a checkpoint -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXPORT_EXPORT_H
#define QGRAPH_LIB_EXPORT_EXPORT_H

#include "Formats/Checkpoints/CompressedWriter.h"
#include "Formats/Checkpoints/ModelFolder.h"
#include "Formats/Checkpoints/WeightMapper.h"
#include "Numerics/PackedMatrix.h"
#include "qgraph/Layer.h"
#include "llvm/Support/Error.h"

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

/// Fails if exporting from `source` to `path` would replace an input, or any
/// file that is not as an earlier export left it.
llvm::Error checkExportFolder(StringRef source, StringRef path);

/// Checks the same, and then writes the weights, the config and copies of the
/// source's other files.
llvm::Error writeExportFolder(StringRef source, StringRef path,
                              const ModelConfig &config,
                              const CompressedWriter &writer);

/// Whether the layer has a weight that is computed from integers.
bool hasQuantizedWeight(const Layer &layer);

/// In canonical form, in which the experts of a moe layer share one matrix.
SmallVector<int64_t> getWeightShape(const Layer &layer);

/// Rows of a quantized weight that is a matrix, without changing any value.
llvm::Expected<PackedMatrix> readWeightRows(const Layer &layer, int64_t begin,
                                            int64_t count);

/// Fails on what is neither float nor int8 by tensor or by token.
llvm::Expected<InputQuantization> getInputQuantization(const Layer &layer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXPORT_EXPORT_H

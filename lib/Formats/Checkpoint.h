//===- Checkpoint.h - The named tensors of a model --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINT_H
#define QGRAPH_LIB_FORMATS_CHECKPOINT_H

#include "Formats/PackedMatrix.h"
#include "Formats/StoredArray.h"
#include "llvm/ADT/StringMap.h"

#include <optional>

namespace mlir::qgraph {

struct QuantizationConfig;

struct CheckpointTensor {
  ArrayEntry entry;
  std::string file;
  bool isUsed = false;

  /// "tensor 'x' of 'a.npz'"
  std::string describe() const;
  /// Fails also if the file ends before the tensor does.
  llvm::Expected<StoredArray> openWhole() const;
};

/// A .safetensors or .npz file, or a folder of such shards, with the config
/// that says how its packed weights are stored.
class Checkpoint {
public:
  /// Reads only headers. A bad config fails when a packed weight needs it.
  static llvm::Expected<Checkpoint> open(StringRef path);

  ArrayRef<CheckpointTensor> getTensors() const { return tensors; }
  const QuantizationConfig &getConfig() const { return *config; }
  /// Null if there is none.
  CheckpointTensor *lookup(StringRef name);

  /// "layer.weight" for each layer that is stored packed, and "layer.bias"
  /// if its bias is integers too, in no order.
  auto getPackedNames() const { return packedIndices.keys(); }
  /// For "layer.weight", the tensor under "layer." that holds the codes. Null
  /// if there is none, or if a float tensor has that name.
  CheckpointTensor *lookupPacked(StringRef name);

  /// For "layer.weight", the matrix that is stored packed under "layer.", if
  /// any. A negative extent stands for the stored one. Marks the tensors that
  /// it reads as used.
  llvm::Expected<std::optional<PackedMatrix>>
  readPacked(StringRef name, int64_t rows, int64_t columns);

  /// What `readPacked` found doubtful.
  ArrayRef<std::string> getWarnings() const { return warnings; }

private:
  llvm::Error addFile(StringRef file, llvm::StringMap<std::string> &metadata);
  void findPackedWeights();
  void findDescribedWeights();

  std::vector<CheckpointTensor> tensors;
  llvm::StringMap<size_t> indices, packedIndices;
  std::shared_ptr<const QuantizationConfig> config;
  std::vector<std::string> warnings;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINT_H

//===- Checkpoint.h - The named tensors of a model --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_CHECKPOINT_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_CHECKPOINT_H

#include "Formats/Checkpoints/QuantizationConfig.h"
#include "Formats/Tensors/StoredArray.h"
#include "Numerics/PackedMatrix.h"
#include "llvm/ADT/StringMap.h"

#include <optional>

namespace mlir::qgraph {

/// "layer." and "weight" for "layer.weight".
inline std::pair<StringRef, StringRef> splitTensorName(StringRef name) {
  size_t start = name.rfind('.') + 1;
  return {name.take_front(start), name.drop_front(start)};
}

/// The layers of an expert in Mixtral's files, and their usual names.
inline constexpr std::pair<StringRef, StringRef> kExpertLayers[] = {
    {"w1", "gate_proj"}, {"w2", "down_proj"}, {"w3", "up_proj"}};

struct CheckpointTensor {
  ArrayEntry entry;
  std::string file;
  bool isUsed = false;

  /// "tensor 'x' of 'a.npz'"
  std::string describe() const;
  /// Fails also if the file ends before the tensor does.
  llvm::Expected<StoredArray> openWhole() const;
};

/// What to treat as absent from a checkpoint.
struct Omissions {
  /// Of its configs. `adapter` also stands for an adapter_config.json.
  ArrayRef<std::string> keys;
  /// Names, in which `*` stands for any text.
  ArrayRef<std::string> tensors;
};

bool isKnownMethod(StringRef method);
constexpr llvm::StringLiteral kExpectedMethods =
    "expected exl2, gptq, awq, auto-round, compressed-tensors or ascend";

/// A .safetensors or .npz file, or a folder of such shards, with the config
/// that says how its packed weights are stored.
class Checkpoint {
public:
  /// Reads only headers. A bad config fails when a packed weight needs it.
  static llvm::Expected<Checkpoint> open(StringRef path,
                                         const Omissions &omissions = {});

  ArrayRef<CheckpointTensor> getTensors() const { return tensors; }
  /// The one that decides the layout, and all of them, starting with that.
  const QuantizationConfig &getConfig() const { return configs.front(); }
  ArrayRef<QuantizationConfig> getConfigs() const { return configs; }
  /// The path of the config of a PEFT adapter in the folder, or an empty one.
  const std::string &getAdapterConfig() const { return adapterConfig; }

  /// Null if there is none.
  CheckpointTensor *lookup(StringRef name);
  const CheckpointTensor *lookup(StringRef name) const {
    return const_cast<Checkpoint *>(this)->lookup(name);
  }

  /// "layer.weight" for each layer that is stored packed, and "layer.bias"
  /// if its bias is integers too, in no order.
  auto getPackedNames() const { return packedIndices.keys(); }
  bool isPacked(StringRef name) const { return packedIndices.contains(name); }
  /// For "layer.weight", the tensor under "layer." that holds the codes. Null
  /// if there is none, or if a float tensor has that name.
  CheckpointTensor *lookupPacked(StringRef name);

  /// For "layer.weight", the matrix that is stored packed under "layer.". A
  /// negative extent stands for the stored one. Marks the tensors that it reads
  /// as used.
  llvm::Expected<PackedMatrix> readPacked(StringRef name, int64_t rows,
                                          int64_t columns);

  /// What `readPacked` found doubtful.
  ArrayRef<std::string> getWarnings() const { return warnings; }

private:
  llvm::Error addFile(StringRef file, const Omissions &omissions);
  void findPackedWeights();
  void findDescribedWeights();

  std::vector<CheckpointTensor> tensors;
  llvm::StringMap<size_t> indices, packedIndices;
  std::vector<QuantizationConfig> configs;
  std::string adapterConfig;
  std::vector<std::string> warnings;
};

struct ConfigProblem {
  std::string message;
  /// What a user of --quant-bind-weights can do about it.
  std::string advice;
};

/// Finds a key of the checkpoint's configs that calls for another graph than
/// the float model's, or, unless `allowsUnknown`, one that no known writer has.
/// A key that is null, false, zero or empty does not count.
std::optional<ConfigProblem> findConfigProblem(const Checkpoint &checkpoint,
                                               bool allowsUnknown = false);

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

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_CHECKPOINT_H

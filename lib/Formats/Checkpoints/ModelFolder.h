//===- ModelFolder.h - The files beside the weights -------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_MODELFOLDER_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_MODELFOLDER_H

#include "Formats/Tensors/Json.h"

namespace mlir::qgraph {

/// The config.json of a Hugging Face folder. It is edited as text, since
/// printing parsed JSON would turn 1.0 into 1, which Python tells apart.
class ModelConfig {
public:
  static constexpr llvm::StringLiteral kFileName = "config.json";

  static llvm::Expected<ModelConfig> read(StringRef folder);

  /// As they were read.
  const llvm::json::Object &getValues() const { return values; }
  void set(StringRef key, const llvm::json::Value &value);
  std::string getText() const;

private:
  llvm::json::Object values;
  /// Each `"key": value` of the outermost object.
  std::vector<std::string> members;
};

/// The tokenizer and the like: the visible files of `folder`, other than
/// weights and the configs that describe them.
llvm::Expected<std::vector<std::string>> listCompanionFiles(StringRef folder);

/// The shards, index and configs in `folder` that a loader could prefer to a
/// new model.safetensors and config.json.
llvm::Expected<std::vector<std::string>> listCompetingFiles(StringRef folder);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_MODELFOLDER_H

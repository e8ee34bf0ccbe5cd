//===- Shards.h - The files of a checkpoint ---------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_SHARDS_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_SHARDS_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace mlir::qgraph {

constexpr llvm::StringLiteral kIndexNames[] = {
    "quant_model_weights.safetensors.index.json",
    "model.safetensors.index.json"};

/// `path` itself, or the folder that holds that file.
StringRef getCheckpointFolder(StringRef path);

struct Shard {
  std::string path;
  /// The tensors that the folder's index promises, in name order.
  std::vector<std::string> names;
};

/// The files that the index of ModelSlim or Hugging Face names. Without one,
/// all .safetensors files of the folder, and its .npz files unless it has a
/// model.safetensors and a config.json. At least one, in name order.
llvm::Expected<std::vector<Shard>> listShards(StringRef folder);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_SHARDS_H

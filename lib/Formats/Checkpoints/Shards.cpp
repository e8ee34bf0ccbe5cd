//===- Shards.cpp - The files of a checkpoint -----------------------------===//

#include "Formats/Checkpoints/Shards.h"

#include "Formats/Tensors/Json.h"
#include "Formats/Tensors/TensorFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <map>

namespace mlir::qgraph {

StringRef getCheckpointFolder(StringRef path) {
  return llvm::sys::fs::is_directory(path) ? path
                                           : llvm::sys::path::parent_path(path);
}

static llvm::Expected<std::vector<Shard>> readIndex(StringRef folder,
                                                    StringRef path) {
  llvm::Expected<llvm::json::Object> index = readJsonObject(path);
  if (!index)
    return index.takeError();
  const llvm::json::Object *files = index->getObject("weight_map");
  if (!files || files->empty())
    return llvm::createStringError(
        "'" + path + "': expected a 'weight_map' from tensors to files");
  std::map<StringRef, std::vector<std::string>> contents;
  for (const auto &field : *files) {
    StringRef file = field.second.getAsString().value_or("");
    if (file.empty() || file.contains('/') || file.contains('\0'))
      return llvm::createStringError(
          "'" + path +
          "': expected the name of a file in its folder for tensor " +
          quote(field.first));
    contents[file].push_back(field.first.str());
  }
  std::vector<Shard> shards;
  for (auto &[file, names] : contents) {
    llvm::sort(names);
    shards.push_back({joinPath(folder, file), std::move(names)});
    if (!llvm::sys::fs::exists(shards.back().path))
      return llvm::createStringError(
          "'" + path + "': shard " + quote(file) + " with tensor " +
          quote(shards.back().names.front()) + " is missing");
  }
  return shards;
}

llvm::Expected<std::vector<Shard>> listShards(StringRef folder) {
  for (StringRef name : kIndexNames)
    if (std::string index = joinPath(folder, name);
        llvm::sys::fs::exists(index))
      return readIndex(folder, index);
  llvm::Expected<std::vector<std::string>> files = listFolder(folder);
  if (!files)
    return files.takeError();
  std::vector<Shard> shards;
  // Hugging Face has no weights in .npz files, so there they are samples.
  bool skipsNpz =
      llvm::sys::fs::exists(joinPath(folder, "model.safetensors")) &&
      llvm::sys::fs::exists(joinPath(folder, "config.json"));
  for (const std::string &file : *files)
    if (std::optional<TensorFormat> format = getFormatOfPath(file);
        format == TensorFormat::Safetensors ||
        (format == TensorFormat::Npz && !skipsNpz))
      shards.push_back({file, {}});
  if (shards.empty())
    return llvm::createStringError(
        "'" + folder + "': folder holds no .safetensors or .npz file");
  return shards;
}

} // namespace mlir::qgraph

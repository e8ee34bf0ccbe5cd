//===- InputFiles.cpp - The files that a path stands for ------------------===//

#include "Formats/InputFiles.h"

#include "Formats/Checkpoints/QuantizationConfig.h"
#include "Formats/Checkpoints/Shards.h"
#include "Formats/Tensors/TensorFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace mlir::qgraph {

std::string getSamplesOf(StringRef function, StringRef path) {
  if (!path.empty())
    if (auto entries = llvm::expectedToOptional(listFolder(path)))
      for (std::string &entry : *entries)
        if (llvm::sys::path::filename(entry) == function &&
            llvm::sys::fs::is_directory(entry))
          return entry;
  return path.str();
}

static void addTensorFiles(StringRef folder, std::vector<std::string> &files) {
  if (auto entries = llvm::expectedToOptional(listFolder(folder)))
    llvm::copy_if(*entries, std::back_inserter(files), isTensorFile);
}

std::vector<std::string> listSampleFiles(StringRef path) {
  std::vector<std::string> files = {path.str()};
  addTensorFiles(path, files);
  if (auto entries = llvm::expectedToOptional(listFolder(path)))
    for (StringRef entry : *entries)
      addTensorFiles(entry, files);
  return files;
}

std::vector<std::string> listCheckpointFiles(StringRef path) {
  if (path.empty())
    return {};
  std::vector<std::string> files = {path.str()};
  StringRef folder = getCheckpointFolder(path);
  for (StringRef name : QuantizationConfig::kFileNames)
    files.push_back(joinPath(folder, name));
  if (folder != path)
    return files;
  for (StringRef name : kIndexNames)
    files.push_back(joinPath(folder, name));
  addTensorFiles(folder, files);
  if (auto shards = llvm::expectedToOptional(listShards(folder)))
    for (Shard &shard : *shards)
      files.push_back(std::move(shard.path));
  return files;
}

} // namespace mlir::qgraph

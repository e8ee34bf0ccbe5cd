//===- InputFiles.cpp - The files that a path stands for ------------------===//

#include "Formats/InputFiles.h"

#include "Formats/QuantizationConfig.h"
#include "Formats/Shards.h"
#include "Formats/TensorFile.h"

namespace mlir::qgraph {

std::vector<std::string> listSampleFiles(StringRef path) {
  std::vector<std::string> files = {path.str()};
  if (auto entries = llvm::expectedToOptional(listFolder(path)))
    for (std::string &entry : *entries)
      if (getFormatOfPath(entry))
        files.push_back(std::move(entry));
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
  llvm::append_range(files, listSampleFiles(folder));
  if (auto shards = llvm::expectedToOptional(listShards(folder)))
    for (Shard &shard : *shards)
      files.push_back(std::move(shard.path));
  return files;
}

} // namespace mlir::qgraph

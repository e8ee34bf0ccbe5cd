//===- ModelFolder.cpp - The files beside the weights ---------------------===//

#include "Formats/Checkpoints/ModelFolder.h"

#include "Formats/Checkpoints/QuantizationConfig.h"
#include "Formats/Tensors/TensorFile.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

namespace mlir::qgraph {

/// `object` is valid JSON.
static std::vector<std::string> splitMembers(StringRef object) {
  std::vector<std::string> members;
  std::string member;
  int depth = 0;
  for (StringRef rest = object.split('{').second; !rest.empty();) {
    StringRef piece = takeJsonPiece(rest);
    if (depth > 0 || (piece != "," && piece != "}")) {
      depth += scanJsonDepth(piece, /*limit=*/1);
      member += piece;
    } else if (StringRef text = StringRef(member).trim(); !text.empty()) {
      members.push_back(text.str());
      member.clear();
    }
  }
  return members;
}

llvm::Expected<ModelConfig> ModelConfig::read(StringRef folder) {
  ModelConfig config;
  std::string text;
  if (llvm::Error error = readJsonObject(joinPath(folder, kFileName), &text)
                              .moveInto(config.values))
    return error;
  config.members = splitMembers(text);
  return config;
}

void ModelConfig::set(StringRef key, const llvm::json::Value &value) {
  std::string quoted = ("\"" + key + "\"").str();
  llvm::erase_if(members,
                 [&](StringRef member) { return member.starts_with(quoted); });
  std::string text = llvm::formatv("{0:2}", value);
  members.push_back(quoted + ": " +
                    llvm::join(llvm::split(text, '\n'), "\n  "));
}

std::string ModelConfig::getText() const {
  return "{\n  " + llvm::join(members, ",\n  ") + "\n}\n";
}

/// The names of the visible files in `folder` that are wanted.
static llvm::Expected<std::vector<std::string>>
listFiles(StringRef folder, function_ref<bool(StringRef)> isWanted) {
  llvm::Expected<std::vector<std::string>> paths = listFolder(folder);
  if (!paths)
    return paths;
  std::vector<std::string> names;
  for (StringRef path : *paths)
    if (StringRef name = llvm::sys::path::filename(path);
        isWanted(name) && llvm::sys::fs::is_regular_file(path))
      names.push_back(name.str());
  return names;
}

static bool holdsWeights(StringRef name) {
  name.consume_back(".index.json");
  return llvm::is_contained({".safetensors", ".npz", ".bin", ".pt", ".pth",
                             ".ckpt", ".h5", ".msgpack", ".ot", ".gguf",
                             ".onnx", ".onnx_data", ".tflite", ".mlir",
                             ".mlirbc"},
                            llvm::sys::path::extension(name));
}

llvm::Expected<std::vector<std::string>> listCompanionFiles(StringRef folder) {
  return listFiles(folder, [](StringRef name) {
    return !llvm::is_contained(QuantizationConfig::kFileNames, name) &&
           !holdsWeights(name);
  });
}

llvm::Expected<std::vector<std::string>> listCompetingFiles(StringRef folder) {
  return listFiles(folder, [](StringRef name) {
    bool isShard = name.starts_with("model-") && name.contains("-of-") &&
                   name.ends_with(".safetensors");
    return isShard || name.ends_with(".safetensors.index.json") ||
           (name != ModelConfig::kFileName &&
            llvm::is_contained(QuantizationConfig::kFileNames, name));
  });
}

} // namespace mlir::qgraph

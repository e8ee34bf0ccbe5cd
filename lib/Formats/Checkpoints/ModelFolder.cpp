//===- ModelFolder.cpp - The files beside the weights ---------------------===//

#include "Formats/Checkpoints/ModelFolder.h"

#include "Formats/Checkpoints/QuantizationConfig.h"
#include "Formats/Tensors/ByteSource.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

namespace mlir::qgraph {

namespace fs = llvm::sys::fs;

/// `object` is valid JSON.
static std::vector<std::string> splitMembers(StringRef object) {
  std::vector<std::string> members;
  size_t start = object.find('{') + 1;
  int depth = 0;
  bool isInString = false;
  for (size_t at = start; at < object.size(); ++at) {
    char c = object[at];
    if (isInString) {
      isInString = c != '"';
      at += c == '\\';
    } else if (depth == 0 && (c == ',' || c == '}')) {
      if (StringRef member = object.slice(start, at).trim(); !member.empty())
        members.push_back(member.str());
      start = at + 1;
    } else {
      isInString = c == '"';
      depth += int(c == '{' || c == '[') - int(c == '}' || c == ']');
    }
  }
  return members;
}

llvm::Expected<ModelConfig> ModelConfig::read(StringRef folder) {
  SmallString<128> path(folder);
  llvm::sys::path::append(path, kFileName);
  ModelConfig config;
  if (llvm::Error error = readJsonObject(path).moveInto(config.values))
    return error;
  std::string text;
  llvm::raw_string_ostream os(text);
  if (llvm::Error error = copyFile(path, os))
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

static std::vector<std::string> listFiles(StringRef folder,
                                          std::error_code &code) {
  std::vector<std::string> names;
  for (fs::directory_iterator entry(folder, code), end; !code && entry != end;
       entry.increment(code))
    if (fs::is_regular_file(entry->path()))
      names.push_back(llvm::sys::path::filename(entry->path()).str());
  llvm::sort(names);
  return names;
}

static bool isQuantizationConfig(StringRef name) {
  return name != ModelConfig::kFileName &&
         llvm::is_contained(QuantizationConfig::kFileNames, name);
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
  std::error_code code;
  std::vector<std::string> names = listFiles(folder, code);
  if (code)
    return addContext("'" + folder + "'", llvm::errorCodeToError(code));
  llvm::erase_if(names, [](StringRef name) {
    return name.starts_with(".") || name == ModelConfig::kFileName ||
           isQuantizationConfig(name) || holdsWeights(name);
  });
  return names;
}

std::vector<std::string> listRivalFiles(StringRef folder) {
  std::error_code code;
  std::vector<std::string> names = listFiles(folder, code);
  llvm::erase_if(names, [](StringRef name) {
    bool isShard = name.starts_with("model-") && name.contains("-of-") &&
                   name.ends_with(".safetensors");
    return !isShard && !name.ends_with(".safetensors.index.json") &&
           !isQuantizationConfig(name);
  });
  return names;
}

llvm::Error copyFile(StringRef path, raw_ostream &os) {
  llvm::Expected<std::shared_ptr<ByteSource>> file = ByteSource::open(path);
  if (!file)
    return addContext("'" + path + "'", file.takeError());
  constexpr uint64_t kStep = 1 << 20;
  for (uint64_t at = 0, size = (*file)->size(); at < size; at += kStep) {
    llvm::Expected<std::string> piece =
        (*file)->readString(at, std::min(kStep, size - at));
    if (!piece)
      return addContext("'" + path + "'", piece.takeError());
    os << *piece;
  }
  return llvm::Error::success();
}

} // namespace mlir::qgraph

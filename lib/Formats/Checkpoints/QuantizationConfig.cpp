//===- QuantizationConfig.cpp - How a checkpoint is packed ----------------===//

#include "Formats/Checkpoints/QuantizationConfig.h"

#include "Formats/Tensors/TensorFile.h"
#include "llvm/Support/FileSystem.h"

namespace mlir::qgraph {

namespace json = llvm::json;

static void eraseKeys(json::Object &object, ArrayRef<std::string> keys) {
  for (const std::string &key : keys)
    object.erase(key);
  for (auto &member : object)
    if (json::Object *inner = member.second.getAsObject())
      eraseKeys(*inner, keys);
}

static QuantizationConfig makeConfig(StringRef file,
                                     llvm::Expected<json::Object> values,
                                     ArrayRef<std::string> ignoredKeys) {
  QuantizationConfig config;
  config.file = file.str();
  if (llvm::Error error = std::move(values).moveInto(config.values))
    config.problem = toString(std::move(error));
  eraseKeys(config.values, ignoredKeys);
  // ModelSlim and the oldest files of AutoGPTQ and AutoAWQ name no method.
  StringRef implied = file.ends_with(QuantizationConfig::kDescription)
                          ? QuantizationConfig::kModelSlim.data()
                      : config.values.get("w_bit") ? "awq"
                      : config.values.get("bits")  ? "gptq"
                                                   : "";
  config.method =
      config.values.getString("quant_method")
          .value_or(config.values.getString("method").value_or(implied))
          .lower();
  return config;
}

/// The part of a model's config.json that is about quantization, or null.
static json::Object *findSection(json::Object &model) {
  for (json::Object *parent : {&model, model.getObject("text_config")})
    for (StringRef key :
         {StringRef(QuantizationConfig::kKey), StringRef("compression_config")})
      if (json::Object *section = parent ? parent->getObject(key) : nullptr)
        return section;
  return nullptr;
}

QuantizationConfig
QuantizationConfig::parse(StringRef file, StringRef text,
                          ArrayRef<std::string> ignoredKeys) {
  return makeConfig(file,
                    parseJsonObject(text, (kKey + " in '" + file + "'").str()),
                    ignoredKeys);
}

std::vector<QuantizationConfig>
QuantizationConfig::findAll(StringRef folder,
                            ArrayRef<std::string> ignoredKeys) {
  std::vector<QuantizationConfig> configs;
  for (StringRef name : kFileNames) {
    std::string path = joinPath(folder, name);
    if (!llvm::sys::fs::exists(path))
      continue;
    llvm::Expected<json::Object> values = readJsonObject(path);
    if (!values || name != "config.json")
      configs.push_back(makeConfig(path, std::move(values), ignoredKeys));
    else if (json::Object *section = findSection(*values))
      configs.push_back(makeConfig(path, std::move(*section), ignoredKeys));
  }
  return configs;
}

} // namespace mlir::qgraph

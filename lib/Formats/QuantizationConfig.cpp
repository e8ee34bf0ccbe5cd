//===- QuantizationConfig.cpp - How a checkpoint is packed ----------------===//

#include "Formats/QuantizationConfig.h"

#include "Formats/ByteSource.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace mlir::qgraph {

namespace json = llvm::json;

static QuantizationConfig makeConfig(StringRef file,
                                     llvm::Expected<json::Object> values) {
  QuantizationConfig config;
  config.file = file.str();
  if (llvm::Error error = std::move(values).moveInto(config.values))
    config.problem = toString(std::move(error));
  // ModelSlim and the oldest files of AutoGPTQ and AutoAWQ name no method.
  StringRef implied = file.ends_with(QuantizationConfig::kDescription)
                          ? QuantizationConfig::kModelSlim.data()
                      : config.values.get("w_bit") ? "awq"
                      : config.values.get("bits")  ? "gptq"
                                                   : "";
  config.method =
      config.values.getString("quant_method").value_or(implied).lower();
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
QuantizationConfig::find(StringRef folder, StringRef file,
                         const llvm::StringMap<std::string> &metadata) {
  if (auto text = metadata.find(kKey); text != metadata.end())
    return makeConfig(
        file,
        parseJsonObject(text->second, (kKey + " in '" + file + "'").str()));
  for (StringRef name : {kDescription.data(), "config.json",
                         "quantize_config.json", "quant_config.json"}) {
    llvm::SmallString<128> path(folder);
    llvm::sys::path::append(path, name);
    if (!llvm::sys::fs::exists(path))
      continue;
    llvm::Expected<json::Object> values = readJsonObject(path);
    if (!values || name != "config.json")
      return makeConfig(path, std::move(values));
    if (json::Object *section = findSection(*values))
      return makeConfig(path, std::move(*section));
  }
  return {};
}

} // namespace mlir::qgraph

//===- Checkpoint.cpp - The named tensors of a model ----------------------===//

#include "Formats/Checkpoints/Checkpoint.h"

#include "Formats/Checkpoints/PackedLayer.h"
#include "Formats/Checkpoints/Shards.h"
#include "Formats/Tensors/TensorFile.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

namespace mlir::qgraph {

namespace {
struct PackedFormat {
  llvm::StringLiteral method;
  /// The name of the tensor of codes within its layer.
  llvm::StringLiteral codes;
  PackedMatrix (*read)(PackedLayer &);
};
} // namespace

static constexpr PackedFormat kFormats[] = {
    {"exl2", "q_weight", readExl2},
    {"gptq", "qweight", readGptq},
    {"awq", "qweight", readAwq},
    {QuantizationConfig::kAutoRound, "qweight", readAutoRound},
    {"compressed-tensors", "weight_packed", readCompressedTensors},
    {"compressed-tensors", "weight", readCompressedTensors},
    {QuantizationConfig::kModelSlim, "weight", readModelSlim}};

bool isKnownMethod(StringRef method) {
  return llvm::any_of(kFormats, [&](const PackedFormat &format) {
    return format.method == method;
  });
}

/// `*` stands for any text.
static bool matchesWildcards(StringRef pattern, StringRef name) {
  if (!pattern.contains('*'))
    return pattern == name;
  auto [head, rest] = pattern.split('*');
  StringRef tail = pattern.rsplit('*').second;
  if (!name.consume_front(head) || !name.consume_back(tail))
    return false;
  for (StringRef piece : llvm::split(rest.drop_back(tail.size()), '*')) {
    size_t at = name.find(piece);
    if (at == StringRef::npos)
      return false;
    name = name.drop_front(at + piece.size());
  }
  return true;
}

static bool omitsTensor(const Omissions &omissions, StringRef name) {
  return llvm::any_of(omissions.tensors, [&](StringRef pattern) {
    return matchesWildcards(pattern, name);
  });
}

std::string CheckpointTensor::describe() const {
  return "tensor " + quote(entry.name) + " of '" + file + "'";
}

llvm::Expected<StoredArray> CheckpointTensor::openWhole() const {
  llvm::Expected<StoredArray> array = entry.open();
  if (array && array->isTruncated())
    return llvm::createStringError("file is truncated");
  return array;
}

llvm::Error Checkpoint::addFile(StringRef file, const Omissions &omissions) {
  llvm::StringMap<std::string> metadata;
  llvm::Expected<std::vector<ArrayEntry>> entries = listArrays(file, &metadata);
  if (!entries)
    return addContext("'" + file + "'", entries.takeError());
  for (ArrayEntry &entry : *entries) {
    if (entry.name.empty())
      return llvm::createStringError(
          "'" + file +
          "': tensor has no name; expected a .safetensors or .npz file");
    if (omitsTensor(omissions, entry.name))
      continue;
    auto [known, isNew] = indices.try_emplace(entry.name, tensors.size());
    if (!isNew)
      return llvm::createStringError(tensors[known->second].describe() +
                                     " is also in '" + file + "'");
    tensors.push_back({std::move(entry), file.str()});
  }
  if (auto text = metadata.find(QuantizationConfig::kKey);
      text != metadata.end())
    configs.insert(configs.begin(), QuantizationConfig::parse(
                                        file, text->second, omissions.keys));
  return llvm::Error::success();
}

static bool holdsInt8(const CheckpointTensor &tensor) {
  auto array = llvm::expectedToOptional(tensor.entry.open());
  return array && array->getLayout().type.getDtype() == QRT_I8;
}

static bool namesCodes(StringRef name) {
  return llvm::any_of(kFormats, [&](const PackedFormat &format) {
    return format.codes == name;
  });
}

void Checkpoint::findPackedWeights() {
  // Any tensor may hold the codes of an unknown method. Reading them fails,
  // which is better than a weight that stays an input.
  const QuantizationConfig &config = getConfig();
  bool isUnknown = !config.file.empty() && !isKnownMethod(config.method);
  for (auto [index, tensor] : llvm::enumerate(tensors)) {
    auto [prefix, last] = splitTensorName(tensor.entry.name);
    std::string weight = (prefix + "weight").str();
    if (last == "weight") {
      if ((lookup(weight + "_scale") || lookup((prefix + "deq_scale").str())) &&
          holdsInt8(tensor))
        packedIndices[weight] = index;
    } else if (!lookup(weight)) {
      if (namesCodes(last))
        packedIndices[weight] = index;
      else if (isUnknown && config.problem.empty() && last != "bias")
        packedIndices.try_emplace(weight, index);
    }
  }
}

/// Old descriptions give the weight of a norm the quant type of the model.
static bool isFloatVector(const CheckpointTensor &tensor) {
  auto array = llvm::expectedToOptional(tensor.entry.open());
  return array && array->getLayout().type.isFloat() &&
         array->getLayout().shape.size() < 2;
}

void Checkpoint::findDescribedWeights() {
  for (auto [index, tensor] : llvm::enumerate(tensors)) {
    StringRef name = tensor.entry.name;
    auto [prefix, last] = splitTensorName(name);
    if (last != "weight" || isFloatVector(tensor))
      continue;
    std::string type = llvm::expectedToOptional(getQuantType(getConfig(), name))
                           .value_or("FLOAT");
    if (type != "FLOAT" || holdsInt8(tensor))
      packedIndices[name] = index;
    if (auto bias = indices.find((prefix + "quant_bias").str());
        type == "W8A8" && bias != indices.end())
      packedIndices[(prefix + "bias").str()] = bias->second;
  }
}

llvm::Expected<Checkpoint> Checkpoint::open(StringRef path,
                                            const Omissions &omissions) {
  Checkpoint checkpoint;
  std::vector<Shard> shards = {{path.str(), {}}};
  if (llvm::sys::fs::is_directory(path)) {
    if (llvm::Error error = listShards(path).moveInto(shards))
      return error;
    if (std::string adapter = joinPath(path, "adapter_config.json");
        llvm::sys::fs::exists(adapter) &&
        !llvm::is_contained(omissions.keys, "adapter"))
      checkpoint.adapterConfig = adapter;
  }
  checkpoint.configs =
      QuantizationConfig::findAll(getCheckpointFolder(path), omissions.keys);
  for (const Shard &shard : shards) {
    if (llvm::Error error = checkpoint.addFile(shard.path, omissions))
      return error;
    for (StringRef name : shard.names)
      if (!checkpoint.lookup(name) && !omitsTensor(omissions, name))
        return llvm::createStringError(
            "'" + shard.path + "': tensor " + quote(name) +
            " is missing, though the index lists it");
  }
  if (checkpoint.configs.empty())
    checkpoint.configs.emplace_back();
  if (checkpoint.getConfig().method == QuantizationConfig::kModelSlim)
    checkpoint.findDescribedWeights();
  else
    checkpoint.findPackedWeights();
  return checkpoint;
}

CheckpointTensor *Checkpoint::lookup(StringRef name) {
  auto found = indices.find(name);
  return found == indices.end() ? nullptr : &tensors[found->second];
}

CheckpointTensor *Checkpoint::lookupPacked(StringRef name) {
  auto found = packedIndices.find(name);
  return found == packedIndices.end() ? nullptr : &tensors[found->second];
}

static PackedMatrix readLayer(PackedLayer &layer) {
  StringRef codes = splitTensorName(layer.codes.entry.name).second;
  const QuantizationConfig &config = layer.config;
  // The tensors of EXL2 describe themselves.
  StringRef method = config.method;
  if (codes == "q_weight" && method.empty())
    method = "exl2";
  for (const PackedFormat &format : kFormats)
    if (format.method == method && format.codes == codes)
      return format.read(layer);
  if (!config.problem.empty())
    layer.fail(codes, config.problem);
  else if (config.file.empty())
    layer.fail(codes, "found no quantization config in its metadata, "
                      "config.json, quantize_config.json, quant_config.json or "
                      "quant_model_description.json");
  else if (isKnownMethod(method))
    layer.failConfig("method " + quote(method) + " has no tensor of this name");
  else
    layer.failConfig("unknown method " + quote(method) + "; " +
                     kExpectedMethods);
  return {};
}

llvm::Expected<PackedMatrix>
Checkpoint::readPacked(StringRef name, int64_t rows, int64_t columns) {
  const CheckpointTensor *codes = lookupPacked(name);
  if (!codes)
    return llvm::createStringError(quote(name) + " is not packed");
  StringRef prefix = splitTensorName(name).first;
  PackedLayer layer{*this,  getConfig(), warnings, *codes,
                    prefix, rows,        columns};
  PackedMatrix matrix = readLayer(layer);
  if (layer.hasFailed())
    return llvm::createStringError(layer.problem);
  return matrix;
}

} // namespace mlir::qgraph

//===- CompressedScheme.cpp - The config of compressed-tensors ------------===//

#include "Formats/Checkpoints/CompressedScheme.h"

namespace mlir::qgraph {

namespace json = llvm::json;

std::optional<InputRounding> parseInputRounding(const json::Object &group) {
  const json::Object *input = group.getObject("input_activations");
  if (!input)
    return InputRounding::None;
  bool isDynamic = input->getBoolean("dynamic").value_or(false);
  StringRef strategy = input->getString("strategy").value_or("tensor");
  if (input->getString("type").value_or("int") != "int" ||
      input->getInteger("num_bits").value_or(8) != 8 ||
      input->getInteger("group_size").value_or(0) != 0 ||
      input->getString("dynamic") ||
      (isDynamic && !input->getBoolean("symmetric").value_or(true)))
    return std::nullopt;
  if (strategy == "tensor")
    return isDynamic ? InputRounding::PerTensor : InputRounding::Static;
  if (strategy == "token" && isDynamic)
    return InputRounding::PerToken;
  return std::nullopt;
}

static llvm::Expected<CompressedScheme> parseScheme(const PackedLayer &layer,
                                                    const json::Object &group) {
  StringRef format = group.getString("format").value_or(
      layer.config.values.getString("format").value_or(""));
  if (!llvm::is_contained({"pack-quantized", "int-quantized", "naive-quantized",
                           "mixed-precision"},
                          format))
    return llvm::createStringError(
        "unknown format " + quote(format) +
        "; expected pack-quantized or int-quantized");
  const json::Object &weights = *group.getObject("weights");
  if (StringRef type = weights.getString("type").value_or("int"); type != "int")
    return llvm::createStringError("unknown type " + quote(type) +
                                   "; expected int");
  int64_t bits = weights.getInteger("num_bits").value_or(8);
  if (bits < 2 || bits > 8)
    return llvm::createStringError("unknown bit width " + Twine(bits) +
                                   "; expected 2 to 8");
  int64_t size = weights.getInteger("group_size").value_or(0);
  StringRef strategy = weights.getString("strategy")
                           .value_or(size > 0   ? "group"
                                     : size < 0 ? "channel"
                                                : "tensor");
  if (!llvm::is_contained({"group", "channel", "tensor"}, strategy))
    return llvm::createStringError("unknown strategy " + quote(strategy) +
                                   "; expected group, channel or tensor");
  if (strategy == "group" && size <= 0)
    return llvm::createStringError(
        "strategy 'group' needs a positive group_size");

  CompressedScheme scheme;
  scheme.bits = bits;
  scheme.groupSize = strategy == "group" ? size : 0;
  scheme.isPerTensor = strategy == "tensor";
  scheme.isSymmetric = weights.getBoolean("symmetric").value_or(true);
  scheme.hasGroupIndices = weights.getString("actorder") == "group";
  std::optional<InputRounding> input = parseInputRounding(group);
  if (!input)
    return llvm::createStringError("its input_activations are not supported");
  scheme.input.rounding = *input;
  if (const json::Object *arguments = group.getObject("input_activations"))
    scheme.input.isSymmetric =
        arguments->getBoolean("symmetric").value_or(true);
  return scheme;
}

json::Object CompressedScheme::toJson() const {
  json::Object weights{{"type", "int"},
                       {"num_bits", bits},
                       {"symmetric", isSymmetric},
                       {"dynamic", false},
                       {"strategy", groupSize ? "group" : "channel"}};
  if (groupSize)
    weights["group_size"] = groupSize;
  if (hasGroupIndices)
    weights["actorder"] = "group";
  json::Object scheme{{"format", getFormat()},
                      {"weights", std::move(weights)},
                      {"input_activations", nullptr}};
  if (bool isDynamic = input.rounding == InputRounding::PerToken;
      input.rounding != InputRounding::None)
    scheme["input_activations"] =
        json::Object{{"type", "int"},
                     {"num_bits", 8},
                     {"symmetric", input.isSymmetric},
                     {"dynamic", isDynamic},
                     {"strategy", isDynamic ? "token" : "tensor"}};
  return scheme;
}

/// Here and in `fits`, a missing tensor is no failure of the layer.
static bool hasShape(const PackedLayer &layer, StringRef name,
                     ArrayRef<int64_t> shape) {
  std::optional<ArrayLayout> layout = layer.findLayout(name, shape.size());
  return layout && matchesShape(shape, layout->shape);
}

static bool fits(const PackedLayer &layer, const CompressedScheme &scheme) {
  if (layer.find("weight_packed") &&
      !hasShape(layer, "weight_packed",
                {-1, getNumWords(layer.columns, scheme.bits)}) &&
      !hasShape(layer, "weight_packed",
                {-1, scheme.getNumLooseWords(layer.columns)}))
    return false;
  if ((!scheme.isSymmetric && !layer.find("weight_zero_point")) ||
      (scheme.hasGroupIndices && !layer.find("weight_g_idx")) ||
      (scheme.input.rounding == InputRounding::Static &&
       !layer.find("input_scale")))
    return false;
  if (scheme.isPerTensor)
    return !hasShape(layer, "weight_scale", {layer.rows, -1});
  return hasShape(layer, "weight_scale",
                  {layer.rows, getNumGroups(layer.columns, scheme.groupSize)});
}

/// Whether two schemes that both fit give the same layer. Plain codes are
/// right at the larger width.
static bool agree(const PackedLayer &layer, const CompressedScheme &lhs,
                  const CompressedScheme &rhs) {
  return lhs.input.rounding == rhs.input.rounding &&
         (lhs.bits == rhs.bits || !layer.find("weight_packed")) &&
         (lhs.groupSize == rhs.groupSize ||
          getNumGroups(layer.columns, lhs.groupSize) <= 1);
}

using Candidate = std::pair<const json::Object *, CompressedScheme>;

static bool allAgree(const PackedLayer &layer, ArrayRef<Candidate> candidates) {
  return llvm::all_of(candidates, [&](const Candidate &candidate) {
    return agree(layer, candidates.front().second, candidate.second);
  });
}

/// Keeps those whose targets match best, and those that may.
static void keepBestTargeted(const PackedLayer &layer,
                             SmallVectorImpl<Candidate> &candidates) {
  auto match = [&](const Candidate &candidate) {
    return layer.config.targets.match(*candidate.first,
                                      layer.prefix.rtrim('.'));
  };
  auto best = TargetMatcher::Match::None;
  for (const Candidate &candidate : candidates)
    best = std::max(best, match(candidate).value_or(best));
  llvm::erase_if(candidates, [&](const Candidate &candidate) {
    return match(candidate).value_or(best) < best;
  });
}

llvm::Expected<CompressedScheme>
findCompressedScheme(const PackedLayer &layer) {
  SmallVector<const json::Object *> groups;
  if (const json::Object *all = layer.config.values.getObject("config_groups"))
    for (const json::Object::value_type *member : json::sortedElements(*all))
      if (const json::Object *group = member->second.getAsObject();
          group && group->getObject("weights"))
        groups.push_back(group);
  if (groups.empty())
    return llvm::createStringError("expected 'config_groups' with 'weights'");
  for (const json::Object *group : groups)
    if (TargetMatcher::names(*group, layer.prefix.rtrim('.')))
      return parseScheme(layer, *group);

  SmallVector<Candidate> fitting;
  for (const json::Object *group : groups)
    if (auto scheme = llvm::expectedToOptional(parseScheme(layer, *group));
        scheme && fits(layer, *scheme))
      fitting.emplace_back(group, *scheme);
  if (!allAgree(layer, fitting))
    keepBestTargeted(layer, fitting);
  if (!allAgree(layer, fitting))
    return llvm::createStringError(
        "several of the config_groups fit the layer; "
        "name it in the targets of one");
  if (!fitting.empty())
    return llvm::max_element(fitting,
                             [](const auto &lhs, const auto &rhs) {
                               return lhs.second.bits < rhs.second.bits;
                             })
        ->second;
  // Reading with the only scheme tells what is wrong.
  if (groups.size() == 1)
    return parseScheme(layer, *groups.front());
  return llvm::createStringError(
      "none of the config_groups has a known format and "
      "fits the layer's tensors");
}

} // namespace mlir::qgraph

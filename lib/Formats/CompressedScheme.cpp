//===- CompressedScheme.cpp - The config of compressed-tensors ------------===//

#include "Formats/CompressedScheme.h"

#include "Formats/Repacking.h"

namespace mlir::qgraph {

namespace json = llvm::json;

static llvm::Expected<CompressedScheme> parseScheme(const PackedLayer &layer,
                                                    const json::Object &group) {
  StringRef format = group.getString("format").value_or(
      layer.config.values.getString("format").value_or(""));
  if (!llvm::is_contained({"pack-quantized", "int-quantized", "naive-quantized",
                           "mixed-precision"},
                          format))
    return layer.failConfig("unknown format " + quote(format) +
                            "; expected pack-quantized or int-quantized");
  const json::Object &weights = *group.getObject("weights");
  if (StringRef type = weights.getString("type").value_or("int"); type != "int")
    return layer.failConfig("unknown type " + quote(type) + "; expected int");
  int64_t bits = weights.getInteger("num_bits").value_or(8);
  if (bits < 2 || bits > 8)
    return layer.failConfig("unknown bit width " + Twine(bits) +
                            "; expected 2 to 8");
  int64_t size = weights.getInteger("group_size").value_or(0);
  StringRef strategy = weights.getString("strategy")
                           .value_or(size > 0   ? "group"
                                     : size < 0 ? "channel"
                                                : "tensor");
  if (!llvm::is_contained({"group", "channel", "tensor"}, strategy))
    return layer.failConfig("unknown strategy " + quote(strategy) +
                            "; expected group, channel or tensor");
  if (strategy == "group" && size <= 0)
    return layer.failConfig("strategy 'group' needs a positive group_size");

  CompressedScheme scheme;
  scheme.bits = bits;
  scheme.groupSize = strategy == "group" ? size : 0;
  scheme.isPerTensor = strategy == "tensor";
  scheme.isSymmetric = weights.getBoolean("symmetric").value_or(true);
  scheme.hasGroupIndices = weights.getString("actorder") == "group";
  scheme.quantizesActivations = group.getObject("input_activations");
  return scheme;
}

static bool hasShape(const PackedLayer &layer, StringRef name,
                     ArrayRef<int64_t> shape) {
  auto layout = llvm::expectedToOptional(layer.getLayout(name, shape.size()));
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
      (scheme.hasGroupIndices && !layer.find("weight_g_idx")))
    return false;
  if (scheme.isPerTensor)
    return !hasShape(layer, "weight_scale", {layer.rows, -1});
  return hasShape(layer, "weight_scale",
                  {layer.rows, getNumGroups(layer.columns, scheme.groupSize)});
}

/// Whether two schemes that both fit give the same weights. Plain codes are
/// right at the larger width.
static bool agree(const PackedLayer &layer, const CompressedScheme &lhs,
                  const CompressedScheme &rhs) {
  return (lhs.bits == rhs.bits || !layer.find("weight_packed")) &&
         (lhs.groupSize == rhs.groupSize ||
          getNumGroups(layer.columns, lhs.groupSize) <= 1);
}

static bool namesLayer(const json::Object &group, const PackedLayer &layer) {
  const json::Array *targets = group.getArray("targets");
  return targets && llvm::any_of(*targets, [&](const json::Value &target) {
           return target.getAsString() == layer.prefix.rtrim('.');
         });
}

llvm::Expected<CompressedScheme>
findCompressedScheme(const PackedLayer &layer) {
  SmallVector<std::pair<StringRef, const json::Object *>> groups;
  if (const json::Object *all = layer.config.values.getObject("config_groups"))
    for (const auto &field : *all)
      if (const json::Object *group = field.second.getAsObject();
          group && group->getObject("weights"))
        groups.emplace_back(field.first, group);
  llvm::sort(groups, llvm::less_first());
  if (groups.empty())
    return layer.failConfig("expected 'config_groups' with 'weights'");
  for (const json::Object *group : llvm::make_second_range(groups))
    if (namesLayer(*group, layer))
      return parseScheme(layer, *group);

  std::optional<CompressedScheme> found;
  for (const json::Object *group : llvm::make_second_range(groups)) {
    auto scheme = llvm::expectedToOptional(parseScheme(layer, *group));
    if (!scheme || !fits(layer, *scheme))
      continue;
    if (found && !agree(layer, *found, *scheme))
      return layer.failConfig("several of the config_groups fit the layer; "
                              "name it in the targets of one");
    if (!found || scheme->bits > found->bits)
      found = scheme;
  }
  if (found)
    return *found;
  // Reading with the only scheme tells what is wrong.
  if (groups.size() == 1)
    return parseScheme(layer, *groups.front().second);
  return layer.failConfig("none of the config_groups has a known format and "
                          "fits the layer's tensors");
}

} // namespace mlir::qgraph

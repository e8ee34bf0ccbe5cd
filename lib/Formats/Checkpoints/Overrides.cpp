//===- Overrides.cpp - Settings that differ between layers ----------------===//

#include "Formats/Checkpoints/PackedLayer.h"

namespace mlir::qgraph {

namespace json = llvm::json;

const json::Object *PackedLayer::getOverrides() const {
  for (StringRef key : {"dynamic", "extra_config"})
    if (const json::Object *overrides = config.values.getObject(key);
        overrides && !overrides->empty())
      return overrides;
  return nullptr;
}

static int64_t findGroupSize(PackedLayer &layer, int64_t usual,
                             int64_t numGroups) {
  const json::Object *overrides = layer.getOverrides();
  if (!overrides)
    return usual;
  if (const json::Object *own = overrides->getObject(layer.prefix.rtrim('.')))
    if (std::optional<int64_t> size = own->getInteger("group_size"))
      return *size;
  if (getNumGroups(layer.columns, usual) == numGroups || numGroups <= 0)
    return usual;
  if (numGroups == 1)
    return layer.columns;
  // With a short last group, the number of groups does not tell their size.
  std::optional<int64_t> found;
  for (const auto &member : *overrides) {
    const json::Object *settings = member.second.getAsObject();
    int64_t size =
        settings ? settings->getInteger("group_size").value_or(0) : 0;
    if (getNumGroups(layer.columns, size) != numGroups)
      continue;
    if (found && found != size)
      layer.failConfig("several of its group sizes fit the layer");
    found = size;
  }
  return found.value_or(
      layer.columns % numGroups == 0 ? layer.columns / numGroups : usual);
}

ColumnGroups PackedLayer::findEqualGroups(int64_t usualSize,
                                          int64_t numGroups) {
  int64_t size = findGroupSize(*this, usualSize, numGroups);
  return {getNumGroups(columns, size), size};
}

} // namespace mlir::qgraph

//===- Overrides.cpp - Settings that differ between layers ----------------===//

#include "Formats/Checkpoints/Overrides.h"

#include "Formats/Checkpoints/Repacking.h"

namespace mlir::qgraph {

namespace json = llvm::json;

static const json::Object *getOverrides(const PackedLayer &layer) {
  for (StringRef key : {"dynamic", "extra_config"})
    if (const json::Object *overrides = layer.config.values.getObject(key);
        overrides && !overrides->empty())
      return overrides;
  return nullptr;
}

bool hasOverrides(const PackedLayer &layer) { return getOverrides(layer); }

llvm::Expected<int64_t> findGroupSize(const PackedLayer &layer, int64_t usual,
                                      int64_t numGroups) {
  const json::Object *overrides = getOverrides(layer);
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
      return layer.failConfig("several of its group sizes fit the layer");
    found = size;
  }
  return found.value_or(
      layer.columns % numGroups == 0 ? layer.columns / numGroups : usual);
}

} // namespace mlir::qgraph

//===- Regions.h - Integer layers between the products ----------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANNOTATE_REGIONS_H
#define QGRAPH_LIB_ANNOTATE_REGIONS_H

#include "Annotate/Annotations.h"

namespace mlir::qgraph {

/// What the quantizer means to do with a layer.
struct Decision {
  const Layer *layer = nullptr;
  /// Null for the default.
  const Rule *rule = nullptr;
  /// The rule and the scheme, as they are recorded on the layer.
  DecisionAttr choice;
  /// Empty if the layer stays float.
  std::optional<LayerConfig> config;
  /// A rule keeps the layer float, which later runs must respect too.
  bool keepFloat = false;
  /// The layer keeps its config, whatever its neighbours do.
  bool forced = false;
  /// An earlier run has annotated or quantized the layer, and nothing changes.
  bool isSettled = false;
  /// Why a layer without a config has none.
  std::string reason;
};

/// Only products gain much from integers. The layers between them are quantized
/// to keep a stretch of the graph in integers, so this takes the config from
/// those that would only add a rounding. `decisions` are in program order, one
/// a layer. `resultSpec`, if any, is how public functions return their results.
void limitToIntegerRegions(MutableArrayRef<Decision> decisions,
                           SpecAttr resultSpec);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANNOTATE_REGIONS_H

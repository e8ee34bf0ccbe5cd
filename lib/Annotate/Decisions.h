//===- Decisions.h - Which rule each layer follows --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANNOTATE_DECISIONS_H
#define QGRAPH_LIB_ANNOTATE_DECISIONS_H

#include "Annotate/Annotations.h"
#include "qgraph/Target.h"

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

/// All that a quantizer decides before it changes a module.
struct ModuleDecisions {
  /// Without those of skipped functions.
  std::vector<Layer> layers;
  /// The last is the default.
  std::vector<Rule> rules;
  /// One for each layer.
  std::vector<Decision> decisions;
  /// The functions whose arguments or results become integers, and their spec.
  SmallVector<func::FuncOp> borders;
  SpecAttr borderSpec;
};

/// Reports an unknown scheme or observer, and a rule that accepts no layer. The
/// last rule is the default, which may find none.
LogicalResult checkRules(ModuleOp module, ArrayRef<Rule> rules,
                         ArrayRef<Layer> layers);

void warnOfHiddenRules(ModuleOp module, ArrayRef<Rule> rules,
                       ArrayRef<Layer> layers);

/// Gives each layer to the first rule that accepts it. Changes no IR.
std::vector<Decision> applyRules(ModuleOp module, ArrayRef<Rule> rules,
                                 ArrayRef<Layer> layers,
                                 const TargetConstraints &constraints);

/// Only products gain much from integers. The layers between them are quantized
/// to keep a stretch of the graph in integers, so this takes the config from
/// those that would only add a rounding. `decisions` are in program order, one
/// a layer. `resultSpec`, if any, is how public functions return their results.
void limitToIntegerRegions(MutableArrayRef<Decision> decisions,
                           SpecAttr resultSpec);

/// Records each layer's name and rule on it, and warns of rules that cannot be
/// followed.
void recordDecisions(ArrayRef<Decision> decisions);

/// The scheme of an annotated layer that no rule matched, else nothing.
StringRef getDefaultScheme(const Layer &layer);

/// Runs the layer's annotator, or records why the layer stays float.
void annotateLayer(const Decision &decision, AnnotationWriter &writer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANNOTATE_DECISIONS_H

//===- Decisions.h - Which rule each layer follows --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANNOTATE_DECISIONS_H
#define QGRAPH_LIB_ANNOTATE_DECISIONS_H

#include "Annotate/Regions.h"
#include "qgraph/Target.h"

namespace mlir::qgraph {

/// Reports an unknown scheme or observer, and a rule that accepts no layer. The
/// last rule is the default, which may find none.
LogicalResult checkRules(ModuleOp module, ArrayRef<Rule> rules,
                         ArrayRef<Layer> layers);

/// Gives each layer to the first rule that accepts it, and records that on the
/// layer.
std::vector<Decision> applyRules(ModuleOp module, ArrayRef<Rule> rules,
                                 ArrayRef<Layer> layers,
                                 const TargetConstraints &constraints);

/// The scheme of an annotated layer that no rule matched, else nothing.
StringRef getDefaultScheme(const Layer &layer);

/// Runs the layer's annotator, or records why the layer stays float.
void annotateLayer(const Decision &decision, AnnotationWriter &writer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANNOTATE_DECISIONS_H

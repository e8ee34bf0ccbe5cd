//===- Constraints.h - Specs that fit a target ------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANNOTATE_CONSTRAINTS_H
#define QGRAPH_LIB_ANNOTATE_CONSTRAINTS_H

#include "Annotate/Sites.h"
#include "qgraph/Scheme.h"
#include "qgraph/Target.h"

namespace mlir::qgraph {

/// Whether a layer may get `quantType` though the user has named another.
bool allowsScheme(const SchemeRegistry &schemes,
                  const TargetConstraints &constraints, StringRef quantType);

/// The options under which a scheme gives specs nearest to `constraints`.
SchemeOptions constrain(SchemeOptions options,
                        const TargetConstraints &constraints);

/// `config`, with the scales and the rounding that `constraints` ask for.
LayerConfig constrain(LayerConfig config, const Layer &layer,
                      const TargetConstraints &constraints);
SpecAttr constrain(SpecAttr spec, const TargetConstraints &constraints);

/// Reports each site, and each add, that breaks `constraints`.
LogicalResult verifyConstraints(ModuleOp module, const Sites &sites,
                                const TargetConstraints &constraints);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANNOTATE_CONSTRAINTS_H

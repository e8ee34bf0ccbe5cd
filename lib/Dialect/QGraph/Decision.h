//===- Decision.h - What stage 1 decided for a layer ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_DIALECT_QGRAPH_DECISION_H
#define QGRAPH_LIB_DIALECT_QGRAPH_DECISION_H

#include "qgraph/Dialect/QGraph.h"

namespace mlir::qgraph {

/// The decision on a layer's anchor; all of its fields are empty if there is
/// none. Read it only through this function, which migrates older text.
DecisionAttr getDecision(Operation *anchor);
void setDecision(Operation *anchor, DecisionAttr decision);

/// Adds to the decision why the layer stays float. An empty reason removes it.
void setFloatReason(Operation *anchor, StringRef reason);
inline bool hasFloatReason(Operation *anchor) {
  return !getDecision(anchor).getReason().empty();
}

/// For people, as in "default: W8A8". Empty if nothing was decided.
std::string describeChoice(DecisionAttr decision);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_DIALECT_QGRAPH_DECISION_H

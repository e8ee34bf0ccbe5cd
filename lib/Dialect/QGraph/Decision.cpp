//===- Decision.cpp - What stage 1 decided for a layer --------------------===//

#include "Dialect/QGraph/Decision.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

/// The first release stored the text of describeChoice, and the reason in an
/// attribute of its own.
static DecisionAttr migrateDecisionText(Operation *anchor) {
  auto getText = [&](StringRef name) {
    auto text = anchor->getAttrOfType<StringAttr>(name);
    return text ? text.getValue() : "";
  };
  MLIRContext *context = anchor->getContext();
  auto [source, choice] = getText(kDecisionAttr).rsplit(": ");
  StringRef reason = getText(kReasonAttr);
  if (source == "callback")
    return DecisionAttr::get(context, "", "", choice, reason);
  return DecisionAttr::get(context, source == "default" ? "" : source, choice,
                           "", reason);
}

DecisionAttr getDecision(Operation *anchor) {
  auto decision = anchor->getAttrOfType<DecisionAttr>(kDecisionAttr);
  return decision ? decision : migrateDecisionText(anchor);
}

void setDecision(Operation *anchor, DecisionAttr decision) {
  anchor->setAttr(kDecisionAttr, decision);
  anchor->removeAttr(kReasonAttr);
}

void setFloatReason(Operation *anchor, StringRef reason) {
  DecisionAttr old = getDecision(anchor);
  setDecision(anchor,
              DecisionAttr::get(old.getContext(), old.getRule(),
                                old.getScheme(), old.getAnnotator(), reason));
}

std::string describeChoice(DecisionAttr decision) {
  if (!decision.getAnnotator().empty())
    return ("callback: " + decision.getAnnotator()).str();
  if (decision.getScheme().empty())
    return "";
  StringRef rule = decision.getRule().empty() ? "default" : decision.getRule();
  return (rule + ": " + decision.getScheme()).str();
}

} // namespace mlir::qgraph

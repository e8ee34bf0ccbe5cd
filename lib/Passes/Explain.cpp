//===- Explain.cpp - Printing decisions and sharing groups ----------------===//

#include "Annotate/Annotations.h"
#include "Convert/Scales.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/Decision.h"
#include "Layers/Validity.h"
#include "Support/PassDetail.h"
#include "Targets/Targets.h"
#include "qgraph/Dialect/QCall.h"
#include "qgraph/Kind.h"
#include "llvm/Support/Format.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTEXPLAIN
#include "qgraph/Passes.h.inc"

static void explainLayer(raw_ostream &os, const Layer &layer) {
  os << "layer " << escapeControls(layer.name) << " (" << layer.kind << ")\n";
  if (!isAnnotated(layer) &&
      llvm::any_of(layer.operands, [](const LayerOperand &operand) {
        return isDequantized(operand.get());
      })) {
    os << "  is already quantized; its scales are in the IR\n";
    return;
  }
  if (layer.anchor->hasAttr(kMayRoundAttr)) {
    os << "  is already quantized; its kernel may round its operands\n";
    return;
  }
  DecisionAttr decision = getDecision(layer.anchor);
  std::string choice = describeChoice(decision);
  os << "  "
     << (choice.empty() ? "no rule was applied" : escapeControls(choice))
     << "\n";
  bool quantized = false;
  DenseSet<Operation *> printed;
  for (const LayerOperand &operand : layer.operands) {
    auto op = operand.get().getDefiningOp<AnnotateOp>();
    if (op && printed.insert(op).second) {
      os << "  reads " << escapeControls(op.getSite()) << ": " << op.getSpec()
         << "\n";
      quantized |= !isa<KeepFloatAttr>(op.getSpec());
    }
  }
  for (Value value : layer.getResults()) {
    auto result =
        value.hasOneUse() ? dyn_cast<AnnotateOp>(*value.user_begin()) : nullptr;
    if (!result || result.getLayer() != layer.name)
      continue;
    os << "  writes " << escapeControls(result.getSite()) << ": "
       << result.getSpec() << "\n";
    quantized = true;
  }

  if (computes(layer, Computation::Clamp))
    os << "  has no scale of its own: it joins the kernel before it where it "
          "can\n";
  else if (!decision.getReason().empty())
    os << "  stays float: " << escapeControls(decision.getReason()) << "\n";
  else if (!quantized)
    os << "  stays float\n";
}

static LogicalResult explainGroup(raw_ostream &os, const SharingGroup &group) {
  os << "group " << group.spec << "\n";
  std::optional<Parameters> parameters;
  if (llvm::none_of(group.members, [&](AnnotateOp op) {
        return !op.getRange() && needsCalibration(op, group);
      })) {
    parameters = chooseParameters(group);
    if (!parameters)
      return failure();
    Grid grid = parameters->getGrid(0);
    os << llvm::format("  covers [%g, %g] with scale %g", grid.getRange().low,
                       grid.getRange().high, grid.scale)
       << " and zero point " << int64_t(grid.zeroPoint) << "\n";
  }
  for (AnnotateOp op : group.members) {
    os << "  " << escapeControls(op.getSite());
    if (parameters && op.getRange()) {
      os << llvm::format(" saw [%g, %g]", op.getRange()->front(),
                         op.getRange()->back());
      os << " and keeps " << countLevels(*op.getRange(), *parameters) << " of "
         << parameters->format.countSteps() + 1 << " levels";
    }
    os << "\n";
  }
  return success();
}

namespace {
struct ExplainPass : impl::QuantExplainBase<ExplainPass> {
  using QuantExplainBase::QuantExplainBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    QuantExplainBase::getDependentDialects(registry);
    if (target.empty())
      return;
    createQuantPrepare()->getDependentDialects(registry);
    // The kernels describe their calls with its attributes.
    registry.insert<qcall::QCallDialect>();
  }

  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (getOperation()->hasAttr(kProgramsAttr)) {
      if (failed(printCopies(llvm::outs(), getOperation())))
        signalPassFailure();
      return;
    }
    FailureOr<Sites> sites = resolveSites(getOperation());
    FailureOr<std::vector<Layer>> layers = findValidLayers(getOperation());
    if (failed(sites) || failed(layers))
      return signalPassFailure();
    for (const Layer &layer : *layers)
      explainLayer(llvm::outs(), layer);
    for (const SharingGroup &group : sites->groups)
      if (group.members.size() > 1 && failed(explainGroup(llvm::outs(), group)))
        return signalPassFailure();
    if (!target.empty() &&
        failed(printPlacement(llvm::outs(), getOperation(), target)))
      signalPassFailure();
    llvm::outs().flush();
  }
};
} // namespace

} // namespace mlir::qgraph

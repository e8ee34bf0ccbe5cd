//===- Planned.cpp - The specs that layers will get in stage 1 ------------===//

#include "Algorithms/Planned.h"
#include "Algorithms/WeightMatrix.h"
#include "Annotate/Decisions.h"
#include "Annotate/Sites.h"
#include "Dialect/Common.h"
#include "Support/HeldWarnings.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

static bool holdsQuantizedArgument(const SharingGroup &group) {
  return llvm::any_of(group.members, [](AnnotateOp op) {
    auto argument = dyn_cast<BlockArgument>(op.getInput());
    auto function = dyn_cast<func::FuncOp>(op->getParentOp());
    return argument && function &&
           function.getArgAttr(argument.getArgNumber(), kQuantizedAttr);
  });
}

FailureOr<PlannedLayers> planLayers(ModuleOp module,
                                    const Quantizer &quantizer) {
  MLIRContext *context = module.getContext();
  HeldWarnings repeatedLater(context);
  OwningOpRef<ModuleOp> copy = module.clone();
  if (failed(quantizer.annotate(*copy)))
    return failure();
  FailureOr<Sites> sites = resolveSites(*copy);
  if (failed(sites))
    return failure();
  auto groupOf = sites->mapMembers();
  std::string scheme = SchemeRegistry::normalize(quantizer.getScheme());
  StringRef perToken =
      getRegistry<SchemeRegistry>(context).getTraits(scheme).perToken;
  PlannedLayers planned;
  for (const Layer &layer : findLayers(*copy)) {
    auto getGroup = [&](size_t operand) {
      return groupOf.lookup(layer.operands[operand].get().getDefiningOp());
    };
    auto getSpec = [&](size_t operand) {
      return getGroup(operand) ? dyn_cast<SpecAttr>(getGroup(operand)->spec)
                               : nullptr;
    };
    if (!isMatrixLayer(layer) || !getSpec(1))
      continue;
    PlannedLayer &own = planned[layer.name] = {
        {getSpec(0), getSpec(1)},
        std::nullopt,
        getGroup(0) && holdsQuantizedArgument(*getGroup(0))};
    if (isLinear(layer) && !perToken.empty() &&
        llvm::is_contained({StringRef(scheme), perToken},
                           getDefaultScheme(layer)))
      own.perToken = getLinearConfig(context, perToken, quantizer.getOptions());
  }
  return planned;
}

} // namespace mlir::qgraph

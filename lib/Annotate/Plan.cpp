//===- Plan.cpp - What a quantizer would do, without doing it -------------===//

#include "Analysis/Views.h"
#include "Annotate/Decisions.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

FailureOr<PlannedLayers> Quantizer::plan(ModuleOp module,
                                         ArrayRef<Layer> layers) const {
  MLIRContext *context = module.getContext();
  FailureOr<ModuleDecisions> decided = decide(module, layers);
  if (failed(decided))
    return failure();
  const auto &schemes = getRegistry<SchemeRegistry>(context);
  std::string named = schemes.normalize(scheme);
  StringRef perToken = schemes.getTraits(named).perToken;

  // The specs that tensors have before any reader asks for one.
  DenseMap<Value, Attribute> given;
  for (func::FuncOp function : decided->borders)
    for (BlockArgument argument : function.getArguments())
      if (quantizedInputs && !isOverwritten(function, argument.getArgNumber()))
        given[argument] = decided->borderSpec;

  PlannedLayers planned;
  for (const Decision &decision : decided->decisions) {
    const Layer &layer = *decision.layer;
    if (!decision.config || decision.isSettled || layer.operands.empty())
      continue;
    const LayerConfig &config = *decision.config;
    auto findGivenSpec = [&](const LayerOperand &operand) -> Attribute {
      Attribute spec = given.lookup(operand.get());
      if (!spec)
        spec = given.lookup(getViewRoot(operand.get()));
      return fitsSpec(spec, config.activation) ? spec : nullptr;
    };
    if (isa_and_nonnull<FixedSpecAttr>(config.result))
      given[layer.result] = config.result;
    for (const LayerOperand &operand : layer.operands)
      if (Attribute spec = findGivenSpec(operand); spec && keepsScale(layer))
        given[layer.result] = spec;

    Attribute inputSpec = findGivenSpec(layer.operands.front());
    PlannedLayer &plan = planned[layer.name];
    plan.config = config;
    plan.readsFixedScale = isa_and_nonnull<FixedSpecAttr>(inputSpec);
    plan.readsQuantizedArgument = inputSpec && !plan.readsFixedScale;
    StringRef chosen = decision.choice.getScheme();
    if (isLinear(layer) && !decision.rule && !perToken.empty() &&
        (chosen == named || chosen == perToken) &&
        schemes.lookup(perToken, layer.kind))
      plan.perToken = getLinearConfig(context, perToken, options);
  }
  return planned;
}

} // namespace mlir::qgraph

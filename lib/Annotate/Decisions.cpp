//===- Decisions.cpp - Which rule each layer follows ----------------------===//

#include "Annotate/Decisions.h"
#include "Analysis/Packed.h"
#include "Annotate/Constraints.h"
#include "Annotate/FirstChoices.h"
#include "Annotate/ObserverName.h"
#include "Annotate/Suggestion.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/Decision.h"
#include "Layers/Experts.h"
#include "Schemes/QuantizedForm.h"
#include "qgraph/Kind.h"
#include "llvm/Support/DebugLog.h"

namespace mlir::qgraph {

static const Rule *findRule(ArrayRef<Rule> rules, const Layer &layer) {
  return llvm::find_if(rules,
                       [&](const Rule &rule) { return rule.accepts(layer); });
}

void warnOfHiddenRules(ModuleOp module, ArrayRef<Rule> rules,
                       ArrayRef<Layer> layers) {
  DenseSet<const Rule *> followed;
  for (const Layer &layer : layers)
    followed.insert(findRule(rules, layer));
  for (const Rule &rule : rules.drop_back())
    if (!followed.contains(&rule))
      emitWarning(rule.location.value_or(module.getLoc()))
          << rule.description
          << " has no effect, since earlier rules take all of its layers";
}

/// An option for weights that no scheme uses is a mistake.
static LogicalResult checkWeightOptions(ModuleOp module, ArrayRef<Rule> rules) {
  auto locate = [&](const Rule &rule) {
    return emitError(rule.location.value_or(module.getLoc()));
  };
  auto check = [&](auto isGiven, bool needsGroups,
                   StringRef problem) -> LogicalResult {
    const Rule *given = nullptr;
    for (const Rule &rule : rules) {
      LayerConfig config =
          getLinearConfig(module.getContext(), rule.scheme, rule.options);
      if (!isGiven(rule.options))
        continue;
      if (hasGroups(config.weight) == needsGroups)
        return success();
      given = &rule;
    }
    if (!given)
      return success();
    return locate(*given) << "scheme '" << given->scheme << "' " << problem;
  };
  for (const Rule &rule : rules)
    if (int64_t size = rule.options.groupSize; size < -1 || size > INT32_MAX)
      return locate(rule)
             << "expected a group size from 1 to 2^31 - 1, or -1, but got "
             << size;
  return failure(
      failed(check([](const SchemeOptions &o) { return o.groupSize != 0; },
                   true, "has no groups, so it takes no group size")) ||
      failed(check(
          [](const SchemeOptions &o) { return o.symmetricWeights.has_value(); },
          true, "has no groups, so its weights are always symmetric")) ||
      failed(check([](const SchemeOptions &o) { return !o.groupBits.empty(); },
                   true, "has no groups, so it takes no group-bits")) ||
      failed(check([](const SchemeOptions &o) { return !o.perChannel; }, false,
                   "has at least one scale a channel")));
}

LogicalResult checkRules(ModuleOp module, ArrayRef<Rule> rules,
                         ArrayRef<Layer> layers) {
  const auto &schemes = getRegistry<SchemeRegistry>(module.getContext());
  if (llvm::Error error = schemes.verify())
    return emitError(module.getLoc()) << llvm::toString(std::move(error));
  for (const Rule &rule : rules) {
    Location loc = rule.location.value_or(module.getLoc());
    if (!schemes.hasQuantType(rule.scheme))
      return emitError(loc)
             << "unknown scheme '" << rule.scheme << "'; the known schemes are "
             << llvm::join(schemes.getQuantTypes(), ", ");
    if (!rule.options.observer.empty())
      if (auto name = ObserverName::parse(rule.options.observer); !name)
        return emitError(loc) << llvm::toString(name.takeError());
    if (&rule == &rules.back() || llvm::any_of(layers, [&](const Layer &layer) {
          return rule.accepts(layer);
        }))
      continue;
    auto names = llvm::map_range(
        layers, [](const Layer &layer) { return StringRef(layer.name); });
    return emitError(loc)
           << rule.description << " matches no layer"
           << (rule.namePattern.empty()
                   ? "; --quant-list-layers shows the kinds and shapes"
                   : suggest(rule.namePattern, names));
  }
  return checkWeightOptions(module, rules);
}

/// Whether the layer was kept float, or is already in Q/DQ form. A float weight
/// is quantized even behind rounded inputs. Training may have quantized either
/// side of a product alone, so QAT completes both.
static bool isKeptOrConverted(const Layer &layer, const Rule &rule) {
  auto isKept = [](const LayerOperand &operand) {
    auto annotation = operand.get().getDefiningOp<AnnotateOp>();
    return annotation && isa<KeepFloatAttr>(annotation.getSpec());
  };
  auto isConverted = [](const LayerOperand &operand) {
    return isDequantized(operand.get());
  };
  if (llvm::any_of(layer.operands, isKept))
    return true;
  if (rule.options.qat && isProduct(layer))
    return llvm::all_of(ArrayRef(layer.operands).take_front(2), isConverted);
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  // A packed weight may still get activations that are rounded per token.
  if (weight && isProduct(layer) && !getPackedParts(*weight).empty()) {
    SpecAttr input =
        getLinearConfig(layer.anchor->getContext(), rule.scheme, rule.options)
            .activation;
    return !input || !input.getDynamic() || isConverted(layer.operands.front());
  }
  return weight ? isConverted(*weight)
                : llvm::any_of(layer.operands, isConverted);
}

/// Whether an earlier run, of the rules or of a callback, put specs on `layer`.
static bool wasAnnotated(const Layer &layer) {
  DecisionAttr earlier = getDecision(layer.anchor);
  bool wasChosen =
      !earlier.getScheme().empty() || !earlier.getAnnotator().empty();
  return wasChosen && !isFloatScheme(earlier.getScheme()) &&
         earlier.getReason().empty() && isAnnotated(layer);
}

constexpr StringLiteral kVariableWeight = "the weight is not a constant";

/// Why a rule whose scheme is not FLOAT leaves `layer` float, or nothing.
/// `routes` says that the layer helps to choose among experts.
static std::string whyFloat(const Layer &layer, const Scheme *scheme,
                            Request request, bool routes) {
  const KindTraits &traits = layer.getTraits();
  if (!scheme)
    return "the scheme leaves " + layer.kind + " layers alone";
  if (!traits.annotator)
    return "the lack of an annotator leaves " + layer.kind + " layers alone";
  if (const LayerOperand *weight = layer.find(OperandRole::Weight);
      weight && !isConstant(weight->get()))
    return kVariableWeight.str();
  if (routes && request != Request::ForcedRule)
    return "it belongs to the routing of experts";
  if (traits.whyFloat)
    if (std::string reason = traits.whyFloat(layer, request); !reason.empty())
      return reason;
  // A product that reads a mask is left to the repair.
  if (request == Request::Default && !isProduct(layer) && !traits.readsFloats &&
      llvm::any_of(layer.operands, [](const LayerOperand &operand) {
        return holdsFiniteMask(operand.get());
      }))
    return "its input holds a mask";
  return "";
}

/// `first` is null unless `rule` is the default.
static Decision decide(const Layer &layer, const Rule &rule,
                       const FirstChoices *first, bool routes,
                       const TargetConstraints &constraints) {
  MLIRContext *context = layer.anchor->getContext();
  Decision decision;
  decision.layer = &layer;
  if (isFloatScheme(rule.scheme)) {
    decision.keepFloat = !first;
    return decision;
  }
  decision.forced = rule.force || layer.getTraits().ignoresNeighbours;
  Request request = rule.force ? Request::ForcedRule : Request::Rule;
  if (first && !decision.forced)
    request = Request::Default;
  const auto &schemes = getRegistry<SchemeRegistry>(context);
  const Scheme *scheme = schemes.lookup(rule.scheme, layer.kind);
  // A scheme for a larger layer speaks for its products. Only a target with all
  // built-in kernels is known to join those.
  if (!scheme && isProduct(layer) && constraints.runsEveryScheme)
    scheme = schemes.lookup(rule.scheme, layer.partOf);
  decision.reason = whyFloat(layer, scheme, request, routes);
  if (!scheme || !decision.reason.empty())
    return decision;
  LayerConfig config =
      scheme->getConfig(context, constrain(rule.options, constraints));
  if (!config.activation && !config.weight)
    return decision;
  if (first)
    first->refine(layer, config);
  decision.config = constrain(config, layer, constraints);
  return decision;
}

std::vector<Decision> applyRules(ModuleOp module, ArrayRef<Rule> rules,
                                 ArrayRef<Layer> layers,
                                 const TargetConstraints &constraints) {
  MLIRContext *context = module.getContext();
  std::vector<Decision> decisions;
  DenseSet<Operation *> routing = findRouterLayers(layers);
  FirstChoices first(layers, rules, constraints);
  Rule wider = rules.back();
  for (const Layer &layer : layers) {
    const Rule *rule = findRule(rules, layer);
    bool isDefault = rule == &rules.back();
    if (StringRef scheme = first.getScheme(layer);
        isDefault && !scheme.empty()) {
      wider.scheme = scheme;
      rule = &wider;
    }
    bool isFinal = isKeptOrConverted(layer, *rule);
    Decision &decision = decisions.emplace_back();
    if (isFinal || wasAnnotated(layer)) {
      decision.layer = &layer;
      decision.isSettled = decision.forced = true;
      // To its neighbours, an annotated layer counts as quantized.
      if (!isFinal)
        decision.config.emplace();
    } else {
      decision = decide(layer, *rule, isDefault ? &first : nullptr,
                        routing.contains(layer.anchor), constraints);
    }
    decision.rule = isDefault ? nullptr : rule;
    decision.choice = DecisionAttr::get(
        context, isDefault ? "" : StringRef(rule->description),
        getRegistry<SchemeRegistry>(context).normalize(rule->scheme),
        /*annotator=*/"", /*reason=*/"");
  }
  return decisions;
}

void recordDecisions(ArrayRef<Decision> decisions) {
  bool warned = false;
  for (const Decision &decision : decisions) {
    const Layer &layer = *decision.layer;
    Location loc = layer.anchor->getLoc();
    layer.anchor->setAttr(kLayerAttr,
                          StringAttr::get(loc.getContext(), layer.name));
    DecisionAttr earlier = getDecision(layer.anchor), now = decision.choice;
    bool isSameRule =
        !earlier.getScheme().empty() && earlier.getRule() == now.getRule();
    bool isSameChoice = isSameRule && earlier.getScheme() == now.getScheme();
    if (const Rule *rule = decision.rule;
        rule && decision.isSettled && !isSameRule)
      emitWarning(rule->location.value_or(loc))
          << rule->description << " does not apply to '" << layer.name
          << "', which is already annotated or quantized";
    if (!decision.rule && isSameRule && !isSameChoice && wasAnnotated(layer) &&
        !std::exchange(warned, true))
      emitWarning(loc) << "layers that are already annotated, such as '"
                       << layer.name << "', do not change to "
                       << now.getScheme();
    if (decision.reason == kVariableWeight)
      emitWarning(loc) << "layer '" << layer.name
                       << "' stays float, since its weight is not a constant";
    if (!decision.isSettled && !isSameChoice)
      setDecision(layer.anchor, now);
  }
}

StringRef getDefaultScheme(const Layer &layer) {
  DecisionAttr decision = getDecision(layer.anchor);
  return decision.getRule().empty() ? decision.getScheme() : "";
}

void annotateLayer(const Decision &decision, AnnotationWriter &writer) {
  const Layer &layer = *decision.layer;
  MLIRContext *context = layer.anchor->getContext();
  if (decision.isSettled)
    return;
  LDBG("quant-annotate") << layer.name << ": "
                         << describeChoice(getDecision(layer.anchor))
                         << (decision.config ? "" : "; stays float. ")
                         << decision.reason;
  if (!decision.reason.empty() && !hasFloatReason(layer.anchor))
    setFloatReason(layer.anchor, decision.reason);
  if (decision.config) {
    setFloatReason(layer.anchor, "");
    recordScheme(layer, getDecision(layer.anchor).getScheme());
    layer.getTraits().annotator(layer, *decision.config, writer);
  } else if (decision.keepFloat && !layer.operands.empty()) {
    // A chain that reads one value twice must go on doing so.
    Value input = layer.operands.front().get();
    for (const LayerOperand &operand : layer.operands)
      if (operand.get() == input)
        writer.annotateOperand(layer, operand, KeepFloatAttr::get(context), {});
  }
}

} // namespace mlir::qgraph

//===- Decisions.cpp - Which rule each layer follows ----------------------===//

#include "Annotate/Decisions.h"
#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Analysis/Packed.h"
#include "Annotate/Constraints.h"
#include "Annotate/FirstChoices.h"
#include "Annotate/ObserverName.h"
#include "Annotate/Suggestion.h"
#include "Dialect/Common.h"
#include "Dialect/State.h"
#include "Layers/Experts.h"
#include "Layers/Kinds.h"

namespace mlir::qgraph {

bool isFloatScheme(StringRef scheme) {
  return SchemeRegistry::normalize(scheme) == kFloatScheme;
}

static bool accepts(const Rule &rule, const Layer &layer) {
  return !rule.filter || rule.filter(layer);
}

static const Rule *findRule(ArrayRef<Rule> rules, const Layer &layer) {
  return llvm::find_if(rules,
                       [&](const Rule &rule) { return accepts(rule, layer); });
}

static void warnOfHiddenRules(ModuleOp module, ArrayRef<Rule> rules,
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

static std::optional<LayerConfig> getLinearConfig(MLIRContext *context,
                                                  const Rule &rule) {
  const Scheme *scheme =
      getRegistry<SchemeRegistry>(context).lookup(rule.scheme, "linear");
  return scheme ? std::optional(scheme->getConfig(context, rule.options))
                : std::nullopt;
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
      std::optional<LayerConfig> config =
          getLinearConfig(module.getContext(), rule);
      if (!isGiven(rule.options))
        continue;
      if ((config && config->weight && hasGroups(config->weight)) ==
          needsGroups)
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
          return accepts(rule, layer);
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
  warnOfHiddenRules(module, rules, layers);
  return checkWeightOptions(module, rules);
}

/// Whether the layer was kept float, or is already in Q/DQ form. A float weight
/// is quantized even behind rounded inputs. Training may have quantized either
/// side of a product alone, so QAT completes both.
static bool isDecided(const Layer &layer, const Rule &rule) {

  auto isKept = [](const LayerOperand &operand) {
    auto annotation = operand.get().getDefiningOp<AnnotateOp>();
    return annotation && isa<KeepFloatAttr>(annotation.getSpec());
  };
  auto isDone = [](const LayerOperand &operand) {
    return isDequantized(operand.get());
  };
  if (llvm::any_of(layer.operands, isKept))
    return true;
  if (rule.options.qat && isProduct(layer))
    return llvm::all_of(ArrayRef(layer.operands).take_front(2), isDone);
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  // A packed weight may still get activations that are rounded per token.
  if (weight && isProduct(layer) && !getPackedParts(*weight).empty()) {
    auto config = getLinearConfig(layer.anchor->getContext(), rule);
    return !config || !config->activation || !config->activation.getDynamic() ||
           isDone(layer.operands.front());
  }
  return weight ? isDone(*weight) : llvm::any_of(layer.operands, isDone);
}

/// A table of masks is gathered like an embedding.
static bool holdsMask(Value table) {
  std::optional<StridedConstant> constant = readConstant(table);
  bool found = false;
  if (constant)
    forEachOffset(constant->shape, constant->strides, constant->offset,
                  [&](int64_t offset) {
                    found |=
                        std::abs(constant->elements[offset]) > kMaskMagnitude;
                  });
  return found;
}

/// Such as the angles of a rotary embedding: no sum to speed up, and much to
/// lose.
static bool isOuterProduct(const Layer &layer) {
  if (!isProduct(layer) || isConvolution(layer))
    return false;
  const LayerOperand &input = layer.operands.front();
  return !input.layout.empty() &&
         getCanonicalShape(getShape(input.get()), input.layout).back() == 1;
}

/// Whether a matmul reads an argument of a function that steps, as a result
/// that overwrites state shows. It would round that state, or an encoder's keys
/// and values, anew in every step.
static bool readsCache(const Layer &layer) {
  if (layer.kind != "matmul")
    return false;
  Value value = layer.operands[1].get();
  while (Operation *op = value.getDefiningOp()) {
    if (auto update = dyn_cast<tensor::InsertSliceOp>(op))
      value = update.getDest();
    else if (isa<tensor::ExtractSliceOp>(op))
      value = op->getOperand(0);
    else if (OpOperand *source = getRearranged(op))
      value = source->get();
    else
      return false;
  }
  auto function = dyn_cast<func::FuncOp>(value.getParentBlock()->getParentOp());
  return function && overwritesState(function);
}

/// `first` is null unless `rule` is the default.
static Decision decide(const Layer &layer, const Rule &rule,
                       const FirstChoices *first, bool routes,
                       const TargetConstraints &constraints) {
  MLIRContext *context = layer.anchor->getContext();
  Decision decision;
  decision.layer = &layer;
  const auto &annotators = getRegistry<AnnotatorRegistry>(context);
  decision.forced = rule.force || annotators.wasAdded(layer.kind);
  const Scheme *scheme =
      getRegistry<SchemeRegistry>(context).lookup(rule.scheme, layer.kind);
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  if (isFloatScheme(rule.scheme)) {
    decision.keepFloat = !first;
  } else if (!scheme || !annotators.lookup(layer.kind)) {
    std::string cause = scheme ? "the lack of an annotator" : "the scheme";
    decision.reason = cause + " leaves " + layer.kind + " layers alone";
  } else if (weight && !isConstant(weight->get())) {
    decision.reason = "the weight is not a constant";
    emitWarning(layer.anchor->getLoc())
        << "layer '" << layer.name
        << "' stays float, since its weight is not a constant";
  } else if (weight && layer.kind == "embedding" && holdsMask(weight->get())) {
    decision.reason = "its table holds a mask";
  } else if (!rule.force && routes) {
    decision.reason = "it belongs to the routing of experts";
  } else if (!rule.force && readsCache(layer)) {
    decision.reason = "it reads a float cache";
  } else if (!rule.force && isOuterProduct(layer)) {
    decision.reason = "it is an outer product, which integers do not speed up";
  } else if (StringRef reason =
                 first && !decision.forced ? first->whyFloat(layer) : "";
             !reason.empty()) {
    decision.reason = reason;
  } else if (LayerConfig config = scheme->getConfig(
                 context, constrain(rule.options, constraints));
             config.activation || config.weight) {
    if (first)
      first->refine(layer, config);
    decision.config = constrain(config, layer, constraints);
  }
  return decision;
}

std::vector<Decision> applyRules(ModuleOp module, ArrayRef<Rule> rules,
                                 ArrayRef<Layer> layers,
                                 const TargetConstraints &constraints) {
  MLIRContext *context = module.getContext();
  std::vector<Decision> decisions;
  DenseSet<Operation *> routing = findRouterLayers(layers);
  FirstChoices first(layers, rules, constraints.runsEveryScheme);
  Rule wider = rules.back();
  bool warned = false;
  for (const Layer &layer : layers) {
    layer.anchor->setAttr(kLayerAttr, StringAttr::get(context, layer.name));
    const Rule *rule = findRule(rules, layer);
    bool isDefault = rule == &rules.back();
    if (StringRef scheme = first.getScheme(layer);
        isDefault && !scheme.empty()) {
      wider.scheme = scheme;
      rule = &wider;
    }
    auto earlier = layer.anchor->getAttrOfType<StringAttr>(kDecisionAttr);
    bool decided = isDecided(layer, *rule);
    std::string text =
        rule->description + ": " + SchemeRegistry::normalize(rule->scheme);
    bool annotated = earlier && isAnnotated(layer) &&
                     !layer.anchor->hasAttr(kReasonAttr) &&
                     !earlier.getValue().ends_with(kFloatScheme);
    bool stands = decided || annotated;
    if (stands && !isDefault &&
        !(earlier && earlier.getValue().starts_with(rule->description + ":")))
      emitWarning(rule->location.value_or(layer.anchor->getLoc()))
          << rule->description << " does not apply to '" << layer.name
          << "', which is already annotated or quantized";
    if (annotated && isDefault && earlier.getValue() != text &&
        earlier.getValue().starts_with(rule->description + ":") &&
        !std::exchange(warned, true))
      emitWarning(layer.anchor->getLoc())
          << "layers that are already annotated, such as '" << layer.name
          << "', do not change to " << SchemeRegistry::normalize(rule->scheme);
    decisions.push_back(
        decided ? Decision()
                : decide(layer, *rule, isDefault ? &first : nullptr,
                         routing.contains(layer.anchor), constraints));
    Decision &decision = decisions.back();
    decision.layer = &layer;
    decision.stands = stands;
    if (annotated && !decided) {
      decision.config.emplace();
      decision.forced = true;
    }
    if (!stands && (!earlier || earlier.getValue() != text)) {
      layer.anchor->setAttr(kDecisionAttr, StringAttr::get(context, text));
      layer.anchor->removeAttr(kReasonAttr);
    }
  }
  return decisions;
}

StringRef getDefaultScheme(const Layer &layer) {
  auto decision = layer.anchor->getAttrOfType<StringAttr>(kDecisionAttr);
  StringRef text = decision ? decision.getValue() : "";
  return text.consume_front("default: ") ? text : "";
}

void carryOut(const Decision &decision, AnnotationWriter &writer) {
  const Layer &layer = *decision.layer;
  MLIRContext *context = layer.anchor->getContext();
  if (decision.stands)
    return;
  if (!decision.reason.empty() && !layer.anchor->hasAttr(kReasonAttr))
    layer.anchor->setAttr(kReasonAttr,
                          StringAttr::get(context, decision.reason));
  if (decision.config) {
    layer.anchor->removeAttr(kReasonAttr);
    (*getRegistry<AnnotatorRegistry>(context).lookup(layer.kind))(
        layer, *decision.config, writer);
  } else if (decision.keepFloat && !layer.operands.empty()) {
    // A chain that reads one value twice must go on doing so.
    Value input = layer.operands.front().get();
    for (const LayerOperand &operand : layer.operands)
      if (operand.get() == input)
        writer.annotateOperand(layer, operand, KeepFloatAttr::get(context), {});
  }
}

} // namespace mlir::qgraph

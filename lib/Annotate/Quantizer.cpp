//===- Quantizer.cpp - Running rules, annotators and callbacks ------------===//

#include "qgraph/Quantizer.h"
#include "Annotate/Annotations.h"
#include "Annotate/ObserverName.h"
#include "Annotate/Regions.h"
#include "Annotate/Sites.h"
#include "Annotate/Suggestion.h"
#include "Dialect/Common.h"
#include "Dialect/FormatVersion.h"
#include "Layers/Constants.h"
#include "Layers/Kinds.h"
#include "Layers/Layout.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"

namespace mlir::qgraph {

Quantizer &Quantizer::setPrecision(Precision precision) {
  return setScheme(precision == Precision::A8W4    ? "A8W4"
                   : precision == Precision::A16W8 ? "A16W8"
                                                   : "W8A8");
}

Quantizer &Quantizer::setScheme(StringRef quantType) {
  scheme = quantType.str();
  return *this;
}

Quantizer &Quantizer::setPerChannel(bool perChannel) {
  options.perChannel = perChannel;
  return *this;
}

Quantizer &Quantizer::setQat(bool qat) {
  options.qat = qat;
  return *this;
}

Quantizer &Quantizer::setOptions(SchemeOptions newOptions) {
  options = std::move(newOptions);
  return *this;
}

Quantizer &Quantizer::setQuantizedInputs(bool quantized) {
  quantizedInputs = quantized;
  return *this;
}

Quantizer &Quantizer::setQuantizedOutputs(bool quantized) {
  quantizedOutputs = quantized;
  return *this;
}

Quantizer &Quantizer::setTarget(const Target *newTarget) {
  target = newTarget;
  return *this;
}

Quantizer &Quantizer::addRule(Rule rule) {
  if (rule.description.empty())
    rule.description = "rule " + std::to_string(rules.size() + 1);
  rules.push_back(std::move(rule));
  return *this;
}

Quantizer &Quantizer::addCallback(Callback callback) {
  callbacks.push_back(std::move(callback));
  return *this;
}

static bool isFloatScheme(StringRef scheme) {
  return SchemeRegistry::normalize(scheme) == kFloatScheme;
}

static bool accepts(const Rule &rule, const Layer &layer) {
  return !rule.filter || rule.filter(layer);
}

/// The last rule is the default, which may find no layer.
static LogicalResult checkRules(ModuleOp module, ArrayRef<Rule> rules,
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
  return success();
}

/// Whether the layer was kept float, or is already in Q/DQ form. Training may
/// have quantized only one side of a product, so QAT completes those.
static bool isDecided(const Layer &layer, bool qat) {
  auto isKept = [](const LayerOperand &operand) {
    auto annotation = operand.get().getDefiningOp<AnnotateOp>();
    return annotation && isa<KeepFloatAttr>(annotation.getSpec());
  };
  auto isDone = [](const LayerOperand &operand) {
    return isDequantized(operand.get());
  };
  if (llvm::any_of(layer.operands, isKept))
    return true;
  return qat && isProduct(layer)
             ? llvm::all_of(ArrayRef(layer.operands).take_front(2), isDone)
             : llvm::any_of(layer.operands, isDone);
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

static Decision decide(const Layer &layer, const Rule &rule, bool isDefault) {
  MLIRContext *context = layer.anchor->getContext();
  Decision decision;
  decision.layer = &layer;
  const auto &annotators = getRegistry<AnnotatorRegistry>(context);
  decision.forced = rule.force || !annotators.isBuiltin(layer.kind);
  const Scheme *scheme =
      getRegistry<SchemeRegistry>(context).lookup(rule.scheme, layer.kind);
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  if (isFloatScheme(rule.scheme)) {
    decision.keepFloat = !isDefault;
  } else if (!scheme || !annotators.lookup(layer.kind)) {
    decision.reason = "the scheme leaves " + layer.kind + " layers alone";
  } else if (weight && !isConstant(weight->get())) {
    decision.reason = "the weight is not a constant";
    emitWarning(layer.anchor->getLoc())
        << "layer '" << layer.name
        << "' stays float, since its weight is not a constant";
  } else if (!rule.force && isOuterProduct(layer)) {
    decision.reason = "it is an outer product, which integers do not speed up";
  } else if (LayerConfig config = scheme->getConfig(context, rule.options);
             config.activation || config.weight) {
    decision.config = config;
  }
  return decision;
}

/// Gives each layer to the first rule that accepts it, and records that on the
/// layer. The last rule is the default.
static std::vector<Decision> applyRules(ModuleOp module, ArrayRef<Rule> rules,
                                        ArrayRef<Layer> layers) {
  MLIRContext *context = module.getContext();
  std::vector<Decision> decisions;
  DenseSet<const Rule *> followed;
  for (const Layer &layer : layers) {
    layer.anchor->setAttr(kLayerAttr, StringAttr::get(context, layer.name));
    const Rule *rule =
        llvm::find_if(rules, [&](const Rule &r) { return accepts(r, layer); });
    bool isDefault = rule == &rules.back();
    followed.insert(rule);
    auto earlier = layer.anchor->getAttrOfType<StringAttr>(kDecisionAttr);
    bool decided = isDecided(layer, rule->options.qat);
    bool stands = decided || (earlier && isAnnotated(layer));
    if (stands && !isDefault &&
        !(earlier && earlier.getValue().starts_with(rule->description + ":")))
      emitWarning(rule->location.value_or(layer.anchor->getLoc()))
          << rule->description << " does not apply to '" << layer.name
          << "', which is already annotated or quantized";
    decisions.push_back(decided ? Decision() : decide(layer, *rule, isDefault));
    decisions.back().layer = &layer;
    if (!stands)
      layer.anchor->setAttr(
          kDecisionAttr, StringAttr::get(context, rule->description + ": " +
                                                      SchemeRegistry::normalize(
                                                          rule->scheme)));
  }
  for (const Rule &rule : rules.drop_back())
    if (!followed.contains(&rule))
      emitWarning(rule.location.value_or(module.getLoc()))
          << rule.description
          << " has no effect, since earlier rules take all of its layers";
  return decisions;
}

static void carryOut(const Decision &decision, AnnotationWriter &writer) {
  const Layer &layer = *decision.layer;
  MLIRContext *context = layer.anchor->getContext();
  if (!decision.reason.empty())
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

/// The spec of the activations that cross a function's border.
static FailureOr<SpecAttr> getBorderSpec(ModuleOp module, const Rule &rule) {
  MLIRContext *context = module.getContext();
  const Scheme *scheme =
      getRegistry<SchemeRegistry>(context).lookup(rule.scheme, "linear");
  SpecAttr spec =
      scheme ? scheme->getConfig(context, rule.options).activation : nullptr;
  if (spec && !spec.getDynamic())
    return spec;
  return emitError(module.getLoc())
         << "quantized inputs and outputs need a static scheme, but got '"
         << rule.scheme << "'";
}

LogicalResult Quantizer::annotate(ModuleOp module) const {
  std::vector<Layer> layers = findLayers(module);
  std::vector<Rule> allRules = rules;
  allRules.push_back({nullptr, scheme, options, "default", std::nullopt, ""});
  if (failed(checkRules(module, allRules, layers)))
    return failure();
  FailureOr<SpecAttr> borderSpec = SpecAttr();
  if (quantizedInputs || quantizedOutputs)
    borderSpec = getBorderSpec(module, allRules.back());
  if (failed(borderSpec))
    return failure();

  std::vector<Decision> decisions = applyRules(module, allRules, layers);
  limitToIntegerRegions(decisions, quantizedOutputs ? *borderSpec : nullptr);
  DenseSet<const Layer *> quantized;
  for (const Decision &decision : decisions)
    if (decision.config)
      quantized.insert(decision.layer);
  bool cameQuantized = llvm::any_of(layers, [](const Layer &layer) {
    return isProduct(layer) && isDequantized(layer.operands[1].get());
  });
  if (quantized.empty() && !cameQuantized && callbacks.empty() &&
      !isFloatScheme(scheme))
    emitWarning(module.getLoc())
        << "scheme '" << scheme
        << "' applies to no layer, so nothing changes; it takes "
           "float layers of its kinds";

  SmallVector<func::FuncOp> borders;
  for (auto function : module.getOps<func::FuncOp>())
    if ((quantizedInputs || quantizedOutputs) && function.isPublic() &&
        function.symbolKnownUseEmpty(module))
      borders.push_back(function);

  AnnotationWriter writer(module, layers, std::move(quantized));
  for (func::FuncOp function : borders)
    if (quantizedInputs)
      writer.annotateArguments(function, *borderSpec);
  for (const Decision &decision : decisions)
    carryOut(decision, writer);

  for (func::FuncOp function : borders)
    if (quantizedOutputs)
      writer.annotateResults(function, *borderSpec);
  writer.startOverriding();
  for (const Callback &callback : callbacks)
    callback(writer);
  stampFormatVersion(module);
  return success();
}

LogicalResult Quantizer::validate(ModuleOp module) const {
  WalkResult result =
      module.walk([](AnnotateOp op) { return WalkResult(verify(op)); });
  return failure(result.wasInterrupted() || failed(resolveSites(module)) ||
                 (target && failed(target->validate(module))));
}

} // namespace mlir::qgraph

//===- Quantizer.cpp - Running rules, annotators and callbacks ------------===//

#include "qgraph/Quantizer.h"
#include "Annotate/Constraints.h"
#include "Annotate/Decisions.h"
#include "Annotate/Sites.h"
#include "Dialect/QGraph/FormatVersion.h"
#include "Dialect/SourceDialects.h"
#include "Layers/Products.h"
#include "Layers/Validity.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

Quantizer &Quantizer::setPrecision(Precision precision) {
  // In the order of Precision.
  constexpr StringLiteral kSchemes[] = {"W8A8", "A8W4", "A16W8"};
  return setScheme(kSchemes[llvm::to_underlying(precision)]);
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

TargetConstraints Quantizer::getConstraints() const {
  return target ? target->getConstraints() : TargetConstraints::getNone();
}

Quantizer &Quantizer::addRule(Rule rule) {
  if (rule.description.empty())
    rule.description = "rule " + std::to_string(rules.size() + 1);
  rules.push_back(std::move(rule));
  return *this;
}

Quantizer &Quantizer::skipFunction(StringRef name) {
  skippedFunctions.insert(name);
  return *this;
}

Quantizer &Quantizer::addCallback(Callback callback) {
  callbacks.push_back(std::move(callback));
  return *this;
}

/// The spec of the activations that cross a function's border.
static FailureOr<SpecAttr> getBorderSpec(ModuleOp module, const Rule &rule,
                                         const TargetConstraints &constraints) {
  SpecAttr spec = getLinearConfig(module.getContext(), rule.scheme,
                                  constrain(rule.options, constraints))
                      .activation;
  if (spec && !spec.getDynamic())
    return constrain(spec, constraints);
  return emitError(module.getLoc())
         << "quantized inputs and outputs need a static scheme, but got '"
         << rule.scheme << "'";
}

/// Reports the ops of a front end's dialect that nobody has registered.
static LogicalResult verifyIsLowered(ModuleOp module) {
  WalkResult result = module.walk([](Operation *op) -> WalkResult {
    StringRef advice = getLoweringAdvice(op->getName().getDialectNamespace());
    if (op->isRegistered() || advice.empty())
      return WalkResult::advance();
    return emitError(op->getLoc())
           << "cannot quantize '" << op->getName() << "': " << advice;
  });
  return failure(result.wasInterrupted());
}

FailureOr<ModuleDecisions> Quantizer::decide(ModuleOp module,
                                             ArrayRef<Layer> layers) const {
  if (failed(getRegistry<AnnotatorRegistry>(module.getContext())
                 .verify(module.getLoc())) ||
      (llvm::none_of(layers, isProduct) && failed(verifyIsLowered(module))))
    return failure();
  ModuleDecisions all;
  all.rules = rules;
  all.rules.push_back({nullptr, scheme, options, "default", std::nullopt, ""});
  if (failed(checkRules(module, all.rules, layers)))
    return failure();
  TargetConstraints constraints = getConstraints();
  const auto &schemes = getRegistry<SchemeRegistry>(module.getContext());
  for (StringRef other : constraints.otherSchemes)
    if (!schemes.hasQuantType(other))
      return emitError(module.getLoc())
             << "the target lists the unknown scheme '" << other << "'";
  if (quantizedInputs || quantizedOutputs) {
    FailureOr<SpecAttr> spec =
        getBorderSpec(module, all.rules.back(), constraints);
    if (failed(spec))
      return failure();
    all.borderSpec = *spec;
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPublic() &&
          !skippedFunctions.contains(function.getName()) &&
          function.symbolKnownUseEmpty(module))
        all.borders.push_back(function);
  }
  for (const Layer &layer : layers)
    if (auto function = layer.anchor->getParentOfType<func::FuncOp>();
        !function || !skippedFunctions.contains(function.getName()))
      all.layers.push_back(layer);
  all.decisions = applyRules(module, all.rules, all.layers, constraints);
  limitToIntegerRegions(all.decisions,
                        quantizedOutputs ? all.borderSpec : nullptr);
  return all;
}

LogicalResult Quantizer::annotate(ModuleOp module) const {
  FailureOr<std::vector<Layer>> found = findValidLayers(module);
  if (failed(found))
    return failure();
  FailureOr<ModuleDecisions> decided = decide(module, *found);
  if (failed(decided))
    return failure();
  const auto &[layers, allRules, decisions, borders, borderSpec] = *decided;
  warnOfHiddenRules(module, allRules, *found);
  for (auto function : module.getOps<FunctionOpInterface>())
    if (!skippedFunctions.contains(function.getName()))
      warnOfPlainProducts(function, layers);
  recordDecisions(decisions);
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
           "f32, f16 and bf16 layers of its kinds, whose weights are constants "
           "or bound by --quant-bind-weights"
        << (rules.empty() ? "" : ", unless a rule keeps them float");

  AnnotationWriter writer(module, layers, std::move(quantized));
  for (func::FuncOp function : borders)
    if (quantizedInputs)
      writer.annotateArguments(function, borderSpec);
  for (const Decision &decision : decisions)
    annotateLayer(decision, writer);

  for (func::FuncOp function : borders)
    if (quantizedOutputs)
      writer.annotateResults(function, borderSpec);
  writer.startOverriding();
  for (const Callback &callback : callbacks)
    callback(writer);
  stampFormatVersion(module);
  return writer.getStatus();
}

LogicalResult Quantizer::validate(ModuleOp module) const {
  if (module.walk([](AnnotateOp op) { return WalkResult(verify(op)); })
          .wasInterrupted())
    return failure();
  FailureOr<Sites> sites = resolveSites(module);
  if (failed(sites) || failed(verifyDerivedSites(module, *sites)))
    return failure();
  if (!target)
    return success();
  return success(
      succeeded(verifyConstraints(module, *sites, target->getConstraints())) &&
      succeeded(target->validate(module)));
}

} // namespace mlir::qgraph

//===- Annotations.cpp - Placing annotations in the IR --------------------===//

#include "Annotate/Annotations.h"
#include "Analysis/Constants.h"
#include "Analysis/Packed.h"
#include "Annotate/Suggestion.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/Decision.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Numerics/NumberFormat.h"
#include "llvm/Support/DebugLog.h"

namespace mlir::qgraph {

AnnotationWriter::AnnotationWriter(ModuleOp module, ArrayRef<Layer> layers,
                                   DenseSet<const Layer *> quantized)
    : module(module), layers(layers), producers(mapProducers(layers)),
      quantized(std::move(quantized)) {
  for (const Layer &layer : layers)
    for (const LayerOperand &operand : layer.operands)
      consumers[operand.edge] = &layer;
  module.walk(
      [&](AnnotateOp op) { sites[op.getSiteAttr()] = resolve(op.getSpec()); });
}

Attribute AnnotationWriter::resolve(Attribute spec) const {
  auto shared = dyn_cast<SharedSpecAttr>(spec);
  if (!shared)
    return spec;
  for (StringAttr site : shared.getSites())
    if (Attribute resolved = sites.lookup(site))
      return resolved;
  return nullptr;
}

AnnotateOp AnnotationWriter::create(Location loc, const Twine &name,
                                    Value value, Attribute spec,
                                    ArrayRef<int64_t> axes) {
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  StringAttr site = builder.getStringAttr(name);
  for (StringAttr stem = site; !sites.try_emplace(site, resolve(spec)).second;)
    site = builder.getStringAttr(name + Twine(++suffixes[stem]));
  LDBG("quant-annotate") << "new site " << site << " with " << spec;
  return AnnotateOp::create(builder, loc, value, site, spec,
                            axes.empty() ? nullptr
                                         : builder.getDenseI64ArrayAttr(axes),
                            /*range=*/nullptr, /*layer=*/nullptr);
}

AnnotateOp AnnotationWriter::create(const Layer &layer, StringRef role,
                                    Value value, Attribute spec,
                                    ArrayRef<int64_t> axes) {
  AnnotateOp op = create(layer.anchor->getLoc(), layer.name + "." + role, value,
                         spec, axes);
  op.setLayer(layer.name);
  return op;
}

StringAttr AnnotationWriter::replace(AnnotateOp op, Attribute spec,
                                     ArrayRef<int64_t> axes) {
  op.setSpecAttr(spec);
  op.setAxesAttr(axes.empty() ? nullptr
                              : DenseI64ArrayAttr::get(op.getContext(), axes));
  sites[op.getSiteAttr()] = resolve(spec);
  return op.getSiteAttr();
}

bool isAnnotated(const Layer &layer) {
  return llvm::any_of(layer.operands, [](const LayerOperand &operand) {
    return bool(operand.get().getDefiningOp<AnnotateOp>());
  });
}

bool fitsSpec(Attribute given, Attribute wanted) {
  auto fixed = dyn_cast_or_null<FixedSpecAttr>(given);
  auto plain = dyn_cast_or_null<SpecAttr>(wanted);
  // Another observer is no reason to round again.
  if (auto other = dyn_cast_or_null<SpecAttr>(given); other && plain)
    return other == plain.withObserver(other.getObserver());

  if (!fixed || !plain)
    return given == wanted;
  int64_t middle = NumberFormat::get(plain).getMiddleCode();
  return !plain.getDynamic() && plain.getGranularity() == Granularity::Tensor &&
         fixed.getStorage() == plain.getStorage() &&
         fixed.getMin() == plain.getMin() && fixed.getMax() == plain.getMax() &&
         (!plain.getSymmetric() || fixed.getZeroPoint() == middle);
}

bool isDequantized(Value value) {
  Value root = getViewRoot(value);
  return root.getDefiningOp<DequantizeOp>() || !getPackedParts(root).empty();
}

static bool isOnQuantizedArgument(AnnotateOp op) {
  auto argument = dyn_cast<BlockArgument>(op.getInput());
  auto function =
      argument ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp())
               : nullptr;
  return function && argument.getOwner()->isEntryBlock() &&
         function.getArgAttr(argument.getArgNumber(), kQuantizedAttr);
}

StringAttr AnnotationWriter::join(const Layer &layer,
                                  const LayerOperand &operand,
                                  AnnotateOp existing, SharedSpecAttr spec) {
  SmallVector<StringAttr> joined = {existing.getSiteAttr()};
  if (auto shared = dyn_cast<SharedSpecAttr>(existing.getSpec()))
    llvm::append_range(joined, shared.getSites());
  if (llvm::all_of(spec.getSites(), [&](StringAttr site) {
        return llvm::is_contained(joined, site);
      }))
    return existing.getSiteAttr();
  joined.resize(1);
  llvm::append_range(joined, spec.getSites());
  AnnotateOp annotation =
      create(layer, "input", existing,
             SharedSpecAttr::get(spec.getContext(), joined), {});
  operand.edge->set(annotation);
  return annotation.getSiteAttr();
}

/// Whether data annotated by `op` serves `layer`, which asks for `spec`.
bool AnnotationWriter::serves(AnnotateOp op, const Layer &layer,
                              Attribute spec) const {
  Attribute given = resolve(op.getSpec()), wanted = resolve(spec);
  bool needsEqual = overriding || layer.getTraits().joinsInputs;
  return needsEqual ? given == wanted : fitsSpec(given, wanted);
}

/// What a producer or a function's signature put on a value is there for all
/// readers. One that needs another spec adds its own on top.
bool AnnotationWriter::isForAllReaders(AnnotateOp op,
                                       const Layer &reader) const {
  const Layer *producer = getProducer(op.getInput());
  return isOnQuantizedArgument(op) ||
         (producer && op.getLayer() == producer->name) ||
         (isa<SharedSpecAttr>(op.getSpec()) && op.getLayer() != reader.name);
}

/// The annotation through which `layer` reads the activation `value`: that of
/// another reader if it has the same spec, else a new one.
AnnotateOp AnnotationWriter::annotateActivation(const Layer &layer, Value value,
                                                Attribute spec,
                                                ArrayRef<int64_t> axes) {
  // Reshaping quantized data keeps its scale, so it is not rounded twice.
  const Layer *view = getProducer(value);
  Value root = view && view->getTraits().rearranges
                   ? view->operands.front().get()
                   : getViewRoot(value);
  auto source = root.getDefiningOp<AnnotateOp>();
  auto plain = dyn_cast<SpecAttr>(spec);
  if (source && plain && plain.getGranularity() == Granularity::Tensor &&
      !plain.getDynamic() && serves(source, layer, spec))
    spec = SharedSpecAttr::get(spec.getContext(), source.getSiteAttr());

  AnnotateOp equal;
  for (Operation *user : value.getUsers())
    if (auto sibling = dyn_cast<AnnotateOp>(user))
      if (sibling.getSpec() == spec && sibling.getAxes() == axes &&
          sibling->getBlock() == value.getParentBlock())
        equal = sibling;
  if (!equal)
    return create(layer, "input", value, spec, axes);
  // It must come before all of its readers.
  if (Operation *definition = value.getDefiningOp())
    equal->moveAfter(definition);
  else
    equal->moveBefore(&value.getParentBlock()->front());
  return equal;
}

/// Lets a derived bias follow a factor of its layer from site `from` to `to`.
static void redirectBias(const Layer &layer, StringAttr from, StringAttr to) {
  const LayerOperand *bias = layer.find(OperandRole::Bias);
  auto op = bias ? bias->get().getDefiningOp<AnnotateOp>() : nullptr;
  auto derived = op ? dyn_cast<DerivedSpecAttr>(op.getSpec()) : nullptr;
  auto follow = [&](StringAttr site) { return site == from ? to : site; };
  if (derived)
    op.setSpecAttr(DerivedSpecAttr::get(op.getContext(),
                                        follow(derived.getInput()),
                                        follow(derived.getWeight())));
}

StringAttr AnnotationWriter::annotateOperand(const Layer &layer,
                                             const LayerOperand &operand,
                                             Attribute spec,
                                             ArrayRef<int64_t> axes) {
  Value value = operand.get();
  if (!spec || !isF32Tensor(value) || (!overriding && isDequantized(value)))
    return nullptr;
  ++requests;
  auto existing = value.getDefiningOp<AnnotateOp>();
  if (existing) {
    bool isEqual = resolve(existing.getSpec()) == resolve(spec);
    if (auto shared = dyn_cast<SharedSpecAttr>(spec); shared && isEqual)
      return join(layer, operand, existing, shared);
    bool isForAll = isForAllReaders(existing, layer);
    bool suffices = isForAll ? serves(existing, layer, spec) : isEqual;
    if ((suffices && existing.getAxes() == axes) || (!isForAll && !overriding))
      return existing.getSiteAttr();
    if (!isForAll && getOnlyUse(value))
      return replace(existing, spec, axes);
    if (!isForAll)
      value = existing.getInput();
  }

  StringRef role = operand.role == OperandRole::Weight ? "weight" : "bias";
  AnnotateOp annotation = operand.role == OperandRole::Activation
                              ? annotateActivation(layer, value, spec, axes)
                              : create(layer, role, value, spec, axes);
  operand.edge->set(annotation);
  if (existing)
    redirectBias(layer, existing.getSiteAttr(), annotation.getSiteAttr());
  return annotation.getSiteAttr();
}

StringAttr AnnotationWriter::annotateResult(const Layer &layer, Attribute spec,
                                            unsigned index) {
  SmallVector<Value, 1> results = layer.getResults();
  if (index >= results.size()) {
    reportMistake(layer.anchor->getLoc())
        << "layer '" << layer.name << "' has no result " << index;
    return nullptr;
  }
  Value result = results[index];
  if (!spec || !isF32Tensor(result))
    return nullptr;
  ++requests;
  if (OpOperand *use = getOnlyUse(result))
    if (auto existing = dyn_cast<AnnotateOp>(use->getOwner()))
      return overriding ? replace(existing, spec, {}) : existing.getSiteAttr();
  AnnotateOp annotation = create(layer, "output", result, spec, {});
  result.replaceAllUsesExcept(annotation, annotation);
  return annotation.getSiteAttr();
}

SmallVector<const Layer *>
AnnotationWriter::runAnnotator(StringRef name, const LayerConfig &config,
                               const LayerFilter &filter) {
  MLIRContext *context = module.getContext();
  const auto &kinds = getRegistry<KindRegistry>(context);
  const Annotator &annotator = kinds.lookup(name).annotator;
  if (!annotator) {
    SmallVector<StringRef> known;
    for (const auto &[kind, traits] : kinds.getKinds())
      if (traits.annotator)
        known.push_back(kind);
    if (succeeded(status))
      reportMistake(module.getLoc())
          << "unknown annotator '" << name << "'" << suggest(name, known);
    return {};
  }
  SmallVector<const Layer *> annotated;
  for (const Layer &layer : layers) {
    if (layer.kind != name || (filter && !filter(layer)))
      continue;
    size_t before = requests;
    annotator(layer, config, *this);
    if (requests == before)
      continue;
    annotated.push_back(&layer);
    quantized.insert(&layer);
    setDecision(layer.anchor,
                DecisionAttr::get(context, /*rule=*/"", /*scheme=*/"", name,
                                  /*reason=*/""));
  }
  return annotated;
}

void AnnotationWriter::annotateArguments(func::FuncOp function, SpecAttr spec) {
  for (BlockArgument argument : function.getArguments()) {
    unsigned index = argument.getArgNumber();
    // State that a result overwrites would need one scale on both sides.
    if (!isF32Tensor(argument) || argument.use_empty() ||
        isOverwritten(function, index) ||
        function.getArgAttr(index, kQuantizedAttr))
      continue;
    AnnotateOp op = create(function.getLoc(), "argument" + Twine(index),
                           argument, spec, {});
    argument.replaceAllUsesExcept(op, op);
    function.setArgAttr(index, kQuantizedAttr,
                        UnitAttr::get(spec.getContext()));
  }
}

void AnnotationWriter::annotateResults(func::FuncOp function, SpecAttr spec) {
  if (!function.getBody().hasOneBlock())
    return;
  for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    unsigned index = result.getOperandNumber();
    if (!isF32Tensor(result.get()) || isConstant(result.get()) ||
        function.getResultAttr(index, kAliasesAttr) ||
        function.getResultAttr(index, kQuantizedAttr))
      continue;
    auto existing = result.get().getDefiningOp<AnnotateOp>();
    if (!existing || !fitsSpec(resolve(existing.getSpec()), spec))
      result.set(create(function.getLoc(), "result" + Twine(index),
                        result.get(), spec, {}));
    function.setResultAttr(index, kQuantizedAttr,
                           UnitAttr::get(spec.getContext()));
  }
}

} // namespace mlir::qgraph

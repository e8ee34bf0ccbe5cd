//===- Annotations.cpp - Placing annotations in the IR --------------------===//

#include "Annotate/Annotations.h"
#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Layers/Matching.h"

namespace mlir::qgraph {

Annotations::~Annotations() = default;

AnnotationWriter::AnnotationWriter(ModuleOp module, ArrayRef<Layer> layers,
                                   DenseSet<const Layer *> quantized)
    : quantized(std::move(quantized)) {
  for (const Layer &layer : layers) {
    producers[layer.result] = &layer;
    for (const LayerOperand &operand : layer.operands)
      consumers[operand.edge] = &layer;
  }
  module.walk([&](AnnotateOp op) {
    Attribute spec = resolve(op.getSpec());
    sites[op.getSiteAttr()] = spec;
  });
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

AnnotateOp AnnotationWriter::create(const Layer &layer, StringRef role,
                                    Value value, Attribute spec,
                                    ArrayRef<int64_t> axes) {
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  StringAttr site = builder.getStringAttr(layer.name + "." + role);
  for (unsigned suffix = 1; !sites.try_emplace(site, resolve(spec)).second;)
    site = builder.getStringAttr(layer.name + "." + role + Twine(suffix++));
  return AnnotateOp::create(
      builder, layer.anchor->getLoc(), value, site, spec,
      axes.empty() ? nullptr : builder.getDenseI64ArrayAttr(axes),
      /*range=*/nullptr, builder.getStringAttr(layer.name));
}

static bool isF32Tensor(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && type.getElementType().isF32();
}

StringAttr AnnotationWriter::annotateOperand(const Layer &layer,
                                             const LayerOperand &operand,
                                             Attribute spec,
                                             ArrayRef<int64_t> axes) {
  Value value = operand.get();
  if (!isF32Tensor(value))
    return nullptr;
  if (auto existing = value.getDefiningOp<AnnotateOp>()) {
    // A producer's shared result does not bind a reader that needs another
    // spec.
    if (!isa<SharedSpecAttr>(existing.getSpec()) ||
        existing.getLayer() == layer.name ||
        resolve(existing.getSpec()) == resolve(spec))
      return existing.getSiteAttr();
  }

  AnnotateOp annotation;
  if (operand.role == OperandRole::Activation) {
    // Reshaping quantized data keeps its scale, so it is not rounded twice.
    auto source = getViewRoot(value).getDefiningOp<AnnotateOp>();
    auto plain = dyn_cast<SpecAttr>(spec);
    if (source && plain && plain.getGranularity() == Granularity::Tensor &&
        !plain.getDynamic() && resolve(source.getSpec()) == spec)
      spec = SharedSpecAttr::get(spec.getContext(), source.getSiteAttr());
    for (Operation *user : value.getUsers())
      if (auto sibling = dyn_cast<AnnotateOp>(user))
        if (sibling.getSpec() == spec && sibling.getAxes() == axes &&
            sibling->getBlock() == value.getParentBlock())
          annotation = sibling;
  }
  if (!annotation) {
    StringRef role = operand.role == OperandRole::Weight ? "weight"
                     : operand.role == OperandRole::Bias ? "bias"
                                                         : "input";
    annotation = create(layer, role, value, spec, axes);
  } else if (Operation *definition = value.getDefiningOp()) {
    annotation->moveAfter(definition);
  } else {
    annotation->moveBefore(&value.getParentBlock()->front());
  }
  operand.edge->set(annotation);
  return annotation.getSiteAttr();
}

StringAttr AnnotationWriter::annotateResult(const Layer &layer,
                                            Attribute spec) {
  if (!isF32Tensor(layer.result))
    return nullptr;
  if (OpOperand *use = getOnlyUse(layer.result))
    if (auto existing = dyn_cast<AnnotateOp>(use->getOwner()))
      return existing.getSiteAttr();
  AnnotateOp annotation = create(layer, "output", layer.result, spec, {});
  Value(layer.result).replaceAllUsesExcept(annotation, annotation);
  return annotation.getSiteAttr();
}

} // namespace mlir::qgraph

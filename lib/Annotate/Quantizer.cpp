//===- Quantizer.cpp - Running the annotators -----------------------------===//

#include "qgraph/Quantizer.h"
#include "Annotate/Annotations.h"
#include "Annotate/Sites.h"
#include "Dialect/Common.h"
#include "Dialect/FormatVersion.h"
#include "Layers/Constants.h"

namespace mlir::qgraph {

/// Whether the user kept the layer float, or it is already in Q/DQ form.
static bool isDecided(const Layer &layer) {
  return llvm::any_of(layer.operands, [](const LayerOperand &operand) {
    auto annotation = operand.get().getDefiningOp<AnnotateOp>();
    return (annotation && isa<KeepFloatAttr>(annotation.getSpec())) ||
           getViewRoot(operand.get()).getDefiningOp<DequantizeOp>();
  });
}

LogicalResult Quantizer::annotate(ModuleOp module) const {
  MLIRContext *context = module.getContext();
  const auto &schemes = getRegistry<SchemeRegistry>(context);
  const auto &annotators = getRegistry<AnnotatorRegistry>(context);
  if (!schemes.hasQuantType(scheme))
    return emitError(module.getLoc())
           << "unknown scheme '" << scheme << "'; the known schemes are "
           << llvm::join(schemes.getQuantTypes(), ", ");

  std::vector<Layer> layers = findLayers(module);
  SmallVector<std::pair<const Layer *, LayerConfig>> work;
  DenseSet<const Layer *> quantized;
  for (const Layer &layer : layers) {
    layer.anchor->setAttr(kLayerAttr, StringAttr::get(context, layer.name));
    const Scheme *found = schemes.lookup(scheme, layer.kind);
    if (!found || !annotators.lookup(layer.kind) || isDecided(layer))
      continue;
    LayerConfig config = found->getConfig(context, options);
    if (!config.activation && !config.weight)
      continue;
    const LayerOperand *weight = layer.find(OperandRole::Weight);
    if (weight && !isConstant(weight->get())) {
      emitWarning(layer.anchor->getLoc())
          << "layer '" << layer.name
          << "' stays float, since its weight is not a constant";
      continue;
    }
    work.emplace_back(&layer, config);
    quantized.insert(&layer);
  }

  if (work.empty() && !StringRef(scheme).trim().equals_insensitive("FLOAT"))
    emitWarning(module.getLoc())
        << "scheme '" << scheme
        << "' applies to no layer, so nothing changes; it takes "
           "f32 layers of its kinds that are not yet quantized";

  AnnotationWriter writer(module, layers, std::move(quantized));
  for (auto &[layer, config] : work)
    (*annotators.lookup(layer->kind))(*layer, config, writer);
  stampFormatVersion(module);
  return success();
}

LogicalResult Quantizer::validate(ModuleOp module) const {
  return resolveSites(module);
}

} // namespace mlir::qgraph

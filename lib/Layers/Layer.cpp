//===- Layer.cpp - Finding and naming layers ------------------------------===//

#include "qgraph/Layer.h"
#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Layers/Matching.h"
#include "qgraph/Dialect/QGraph.h"
#include "llvm/ADT/StringSet.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::MatcherRegistry)

namespace mlir::qgraph {

const LayerOperand *Layer::find(OperandRole role) const {
  const auto *found = llvm::find_if(operands, [&](const LayerOperand &operand) {
    return operand.role == role;
  });
  return found == operands.end() ? nullptr : found;
}

std::optional<Layer> MatcherRegistry::match(Operation *op) const {
  for (const Matcher &matcher : llvm::reverse(matchers))
    if (std::optional<Layer> layer = matcher(op))
      return layer;
  return matchBuiltinLayer(op);
}

/// Upstream passes drop discardable attributes, so the weight's annotation or
/// dequantize op holds a second copy of the name.
static StringAttr getAssignedName(const Layer &layer) {
  if (auto name = layer.anchor->getAttrOfType<StringAttr>(kLayerAttr))
    return name;
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  if (!weight)
    return nullptr;
  Value root = getViewRoot(weight->get());
  if (auto annotate = root.getDefiningOp<AnnotateOp>())
    return annotate.getLayerAttr();
  if (auto dequantize = root.getDefiningOp<DequantizeOp>())
    return dequantize.getLayerAttr();
  return nullptr;
}

static void assignNames(MutableArrayRef<Layer> layers) {
  llvm::StringSet<> taken;
  llvm::StringMap<unsigned> suffixes;
  auto claim = [&](Layer &layer, StringRef wanted) {
    layer.name = wanted.str();
    while (!taken.insert(layer.name).second)
      layer.name = (wanted + "_" + Twine(++suffixes[wanted])).str();
  };
  for (Layer &layer : layers)
    if (StringAttr name = getAssignedName(layer))
      claim(layer, name);
  // Layers with weights choose first: an add often shares its module's name.
  for (bool weighted : {true, false})
    for (Layer &layer : layers)
      if (auto loc = layer.anchor->getLoc()->findInstanceOf<NameLoc>())
        if (layer.name.empty() && !loc.getName().empty() &&
            weighted == bool(layer.find(OperandRole::Weight)))
          claim(layer, loc.getName());
  llvm::StringMap<unsigned> ordinals;
  for (Layer &layer : layers) {
    unsigned ordinal = ordinals[layer.kind]++;
    if (layer.name.empty())
      claim(layer, layer.kind + "_" + std::to_string(ordinal));
  }
}

std::vector<Layer> findLayers(Operation *root) {
  const auto &matchers = getRegistry<MatcherRegistry>(root->getContext());
  std::vector<Layer> layers;
  DenseSet<Operation *> claimed;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!claimed.contains(op)) {
      if (std::optional<Layer> layer = matchers.match(op)) {
        claimed.insert_range(layer->ops);
        layers.push_back(std::move(*layer));
      }
    }
    return isa<linalg::LinalgOp>(op) ? WalkResult::skip()
                                     : WalkResult::advance();
  });
  assignNames(layers);
  return layers;
}

} // namespace mlir::qgraph

//===- Layer.cpp - Finding and naming layers ------------------------------===//

#include "qgraph/Layer.h"
#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "Layers/Builtin.h"
#include "Layers/Validity.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/DebugLog.h"

namespace mlir::qgraph {

const LayerOperand *Layer::find(OperandRole role) const {
  const auto *found = llvm::find_if(operands, [&](const LayerOperand &operand) {
    return operand.role == role;
  });
  return found == operands.end() ? nullptr : found;
}

SmallVector<Value, 1> Layer::getResults() const {
  SmallVector<Value, 1> results = {result};
  for (const LayerResult &other : otherResults)
    results.push_back(other.value);
  return results;
}

const KindTraits &Layer::getTraits() const {
  return getRegistry<KindRegistry>(anchor->getContext()).lookup(kind);
}

Layer createLayer(StringRef kind, Operation *op,
                  ArrayRef<OpOperand *> activations) {
  Layer layer;
  layer.kind = kind;
  layer.anchor = op;
  layer.ops = {op};
  layer.result = op->getResult(0);
  for (OpOperand *edge : activations)
    layer.operands.push_back({edge, OperandRole::Activation, {}});
  return layer;
}

void extendLayer(Layer &layer, Operation *op) {
  layer.ops.push_back(op);
  layer.result = op->getResult(0);
}

void addReadsOf(Value input, Layer &layer) {
  for (Operation *op : layer.ops)
    for (OpOperand &operand : op->getOpOperands())
      if (operand.get() == input && readsElements(operand))
        layer.operands.push_back({&operand, OperandRole::Activation, {}});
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
  // The layers of one PyTorch module share its location. Those with weights
  // get its name first, and views last.
  auto getTurn = [](const Layer &layer) {
    if (layer.find(OperandRole::Weight))
      return 0;
    return isView(layer) ? 2 : 1;
  };
  for (int turn : {0, 1, 2})
    for (Layer &layer : layers)
      if (auto loc = layer.anchor->getLoc()->findInstanceOf<NameLoc>())
        if (layer.name.empty() && !loc.getName().empty() &&
            turn == getTurn(layer))
          claim(layer, loc.getName());

  llvm::StringMap<unsigned> ordinals;
  for (Layer &layer : layers) {
    unsigned ordinal = ordinals[layer.kind]++;
    if (layer.name.empty())
      claim(layer, layer.kind + "_" + std::to_string(ordinal));
  }
}

FailureOr<std::vector<Layer>> findValidLayers(Operation *root) {
  const auto &matchers = getRegistry<MatcherRegistry>(root->getContext());
  if (failed(matchers.verify(root->getLoc())))
    return failure();
  SmallVector<Operation *> ops;
  DenseSet<Operation *> claimed;
  llvm::MapVector<Operation *, Layer> matched;
  WalkResult walk = root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    std::optional<Layer> layer =
        claimed.contains(op) ? std::nullopt : matchers.match(op);
    if (layer) {
      if (!layer->anchor)
        return WalkResult::interrupt();
      claimed.insert_range(layer->ops);
      matched[op] = std::move(*layer);
    }
    return isa<linalg::LinalgOp>(op) ? WalkResult::skip()
                                     : WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();

  // Views take the ops that the other layers have left.
  std::vector<Layer> layers;
  for (Operation *op : ops) {
    if (auto *found = matched.find(op); found != matched.end()) {
      layers.push_back(std::move(found->second));
    } else if (std::optional<Layer> view = matchView(op, claimed)) {
      claimed.insert_range(view->ops);
      layers.push_back(std::move(*view));
    }
  }

  assignNames(layers);
  markAttention(layers);
  for (const Layer &layer : layers)
    LDBG("qgraph-layers") << layer.name << " is a " << layer.kind << " of "
                          << layer.ops.size() << " op(s) at "
                          << layer.anchor->getLoc();
  return layers;
}

std::vector<Layer> findLayers(Operation *root) {
  return findValidLayers(root).value_or(std::vector<Layer>());
}

} // namespace mlir::qgraph

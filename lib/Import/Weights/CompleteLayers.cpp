//===- CompleteLayers.cpp - What a checkpoint adds to layers --------------===//

#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Analysis/Packed.h"
#include "Import/Weights/PackedBinder.h"
#include "Layers/Products.h"
#include "Numerics/QuantizeOps.h"
#include "Simplify/Simplify.h"

namespace mlir::qgraph {

static void quantizeInput(const Layer &layer, const InputQuantization &how) {
  const LayerOperand &input = layer.operands.front();
  ImplicitLocOpBuilder b(layer.anchor->getLoc(), input.edge->getOwner());
  QuantizeOps ops{NumberFormat::forStorage(8, /*isUnsigned=*/false)};
  if (how.rounding == InputRounding::Static)
    ops.scale = createConstant(b, b.getLoc(), {}, std::vector{how.scale}, "");
  else
    ops.format.min = -ops.format.max;
  if (how.zeroPoint != 0)
    ops.zeroPoint =
        createConstant(b, b.getLoc(), {}, std::vector{how.zeroPoint}, "");
  if (how.rounding == InputRounding::PerToken)
    for (int64_t axis : llvm::seq(getTensorType(input.get()).getRank()))
      if (!llvm::is_contained(input.layout.back(), axis))
        ops.axes.push_back(axis);
  input.edge->set(ops.round(b, b.getLoc(), input.get()));
}

/// Gives the layer ModelSlim's `quant_bias`, unless an argument has taken it.
LogicalResult PackedBinder::addIntegerBias(const Layer &layer,
                                           const ReadWeight &weight) const {
  StringRef name = weight.source->pieces.front().name;
  if (biased.contains(name) ||
      llvm::count(weight.bias, 0) == int64_t(weight.bias.size()))
    return success();
  Location loc = layer.anchor->getLoc();
  ArrayRef<int64_t> channels = layer.operands[1].layout.front();
  std::optional<QuantizedConstant> constant =
      readQuantizedConstant(layer.operands[1].get());
  auto product = dyn_cast<linalg::LinalgOp>(layer.anchor);
  std::string what = "the quant_bias of " + weight.source->describe();
  if (!isLinear(layer) || !product || !constant ||
      !constant->scales.variesOnlyAlong(channels))
    return emitError(loc) << what << " holds a bias, which the " << layer.kind
                          << " layer '" << layer.name << "' cannot take";

  const LayerOperand *own = layer.find(OperandRole::Bias);
  if (!own)
    emitWarning(loc) << what << " holds a bias that no argument names, so '"
                     << layer.name << "' gains it";
  OpOperand &edge = own ? *own->edge : *product.getDpsInitOperand(0);
  ArrayRef<int64_t> axes =
      own ? ArrayRef(own->layout.front()) : getChannelAxes(layer);
  // The layer may read only some rows. Each row's bias lies where its scale is.
  StridedConstant rows = constant->scales;
  rows.elements =
      Elements(std::vector<double>(weight.bias.begin(), weight.bias.end()));
  OpBuilder builder(edge.getOwner());
  Value bias = createIntegerBias(
      builder, loc, pick(getShape(edge.get()), axes),
      rows.gather<int32_t>(channels), weight.input.scale,
      constant->scales.gather<float>(channels), layer.name + ".bias");
  edge.set(createBroadcastLike(builder, bias, axes, edge.get()));
  return success();
}

/// Gives the layer the float bias that no argument names. A layer that has a
/// bias already must have these very values.
LogicalResult PackedBinder::addUnboundBias(const Layer &layer,
                                           const ReadWeight &weight) {
  if (weight.unboundBias.empty())
    return success();
  Location loc = layer.anchor->getLoc();
  ArrayRef<int64_t> channels = layer.operands[1].layout.front();
  ViewChain chain = traceViews(layer.operands[1].get());
  ArrayRef<int64_t> shape = getShape(chain.root);
  auto product = dyn_cast<linalg::LinalgOp>(layer.anchor);
  auto fail = [&] {
    return emitError(loc) << "the bias beside " << weight.source->describe()
                          << " does not fit the layer '" << layer.name
                          << "', and no argument takes it";
  };
  if (!product || shape.size() != 2 || shape[1] == 0 ||
      shape[0] != int64_t(weight.unboundBias.size()))
    return fail();
  // The layer may read only some rows of the matrix.
  StridedConstant rows = {
      chain.view, Elements(std::vector<double>(weight.unboundBias.begin(),
                                               weight.unboundBias.end()))};
  rows.offset /= shape[1];
  for (int64_t axis : channels) {
    if (rows.shape[axis] > 1 && rows.strides[axis] % shape[1] != 0)
      return fail();
    rows.strides[axis] /= shape[1];
  }
  std::vector<float> values = rows.gather<float>(channels);
  if (const LayerOperand *own = layer.find(OperandRole::Bias)) {
    std::optional<StridedConstant> constant = readConstant(own->get());
    if (!constant || constant->gather<float>(own->layout.front()) != values)
      return fail();
    return success();
  }
  emitWarning(loc) << "no argument names the bias beside "
                   << weight.source->describe() << ", so '" << layer.name
                   << "' gains it";
  OpOperand &edge = *product.getDpsInitOperand(0);
  ArrayRef<int64_t> axes = getChannelAxes(layer);
  OpBuilder builder(product);
  Value bias = createConstant(builder, loc, pick(getShape(edge.get()), axes),
                              values, layer.name + ".bias");
  edge.set(createBroadcastLike(builder, bias, axes, edge.get()));
  return success();
}

LogicalResult PackedBinder::completeLayers() {
  DenseMap<Operation *, const ReadWeight *> marked;
  SetVector<Operation *> unread;
  module.walk([&](Operation *op) {
    if (Attribute index = op->removeAttr(kReadWeightAttr)) {
      marked[op] = &weights[cast<IntegerAttr>(index).getInt()];
      unread.insert(op);
    }
  });
  for (const Layer &layer : findLayers(module)) {
    if (!isLinear(layer) && !layer.getTraits().choosesExperts)
      continue;
    Value root = getViewRoot(layer.operands[1].get());
    auto parts = llvm::to_vector_of<Operation *>(getPackedParts(root));
    if (parts.empty())
      parts = {root.getDefiningOp()};
    const ReadWeight *weight = marked.lookup(parts.front());
    if (!weight)
      continue;
    unread.set_subtract(parts);
    if (weight->input.rounding != InputRounding::None)
      quantizeInput(layer, weight->input);
    if (failed(addIntegerBias(layer, *weight)) ||
        failed(addUnboundBias(layer, *weight)))
      return failure();
  }
  for (Operation *op : unread) {
    std::string name = marked[op]->source->describe();
    if (!marked[op]->unboundBias.empty())
      return emitError(op->getLoc())
             << "no argument takes the bias beside " << name
             << ", and no linear layer reads that weight";
    emitWarning(op->getLoc())
        << name
        << " has int8 inputs, but no linear or moe layer reads it, so only its "
           "weight is imported";
  }
  simplify(module);
  return success();
}

} // namespace mlir::qgraph

//===- WeightMatrix.cpp - A layer's float weight, in canonical order ------===//

#include "Algorithms/WeightMatrix.h"
#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Layers/Layout.h"
#include "Layers/Matching.h"

namespace mlir::qgraph {

/// Splats are equal by chance, and cost nothing to part.
static bool isReadOnce(Value weight) {
  if (readUniform(weight))
    return true;
  for (Value root = getViewRoot(weight); getOnlyUse(weight);
       weight = getViewedOperand(weight.getDefiningOp())->get())
    if (weight == root)
      return true;
  return false;
}

std::optional<WeightMatrix> WeightMatrix::read(const Layer &layer) {
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  if (!weight ||
      !llvm::is_contained({"linear", "conv1d", "conv2d"}, layer.kind) ||
      hasFixedScale(weight->get()) || !isReadOnce(weight->get()))
    return std::nullopt;
  std::optional<StridedConstant> constant = readConstant(weight->get());
  if (!constant)
    return std::nullopt;
  WeightMatrix matrix;
  matrix.values = constant->gather<float>(flatten(weight->layout));
  if (matrix.values.empty() ||
      !llvm::all_of(matrix.values, [](float x) { return std::isfinite(x); }))
    return std::nullopt;
  SmallVector<int64_t> shape =
      getCanonicalShape(constant->shape, weight->layout);
  matrix.rows = shape.front();
  matrix.columns = int64_t(matrix.values.size()) / matrix.rows;
  matrix.groups = layer.groups;
  matrix.groupChannels = shape.back();
  return matrix;
}

void WeightMatrix::write(const Layer &layer) const {
  const LayerOperand &weight = *layer.find(OperandRole::Weight);
  OpBuilder builder(weight.edge->getOwner());
  SmallVector<int64_t> axes = flatten(weight.layout);
  Value constant = createConstant(builder, layer.anchor->getLoc(),
                                  pick(getShape(weight.get()), axes), values,
                                  layer.name + ".weight");
  weight.edge->set(createBroadcastLike(builder, constant, axes, weight.get()));
}

} // namespace mlir::qgraph

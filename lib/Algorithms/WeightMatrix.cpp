//===- WeightMatrix.cpp - A layer's float weight and bias -----------------===//

#include "Algorithms/WeightMatrix.h"
#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Layers/Products.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

static OpOperand &getUnannotated(const LayerOperand &operand) {
  auto annotation = operand.get().getDefiningOp<AnnotateOp>();
  return annotation ? annotation.getInputMutable() : *operand.edge;
}

static void setConstant(OpOperand &edge, ArrayRef<int64_t> axes,
                        const std::vector<float> &values, const Twine &name) {
  OpBuilder builder(edge.getOwner());
  Value constant =
      createConstant(builder, edge.getOwner()->getLoc(),
                     pick(getShape(edge.get()), axes), values, name);
  edge.set(createBroadcastLike(builder, constant, axes, edge.get()));
}

bool isMatrixLayer(const Layer &layer) {
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  if (!weight || !isProduct(layer) || layer.getTraits().choosesExperts ||
      layer.window.spread != Window().spread)
    return false;
  Value value = getUnannotated(*weight).get();
  const LayerOperand &input = layer.operands.front();
  return !hasFixedScale(value) && isConstant(value) &&
         isF32Tensor(input.get()) &&
         ShapedType::isStatic(getCanonicalShape(input).back());
}

bool ownsWeight(const Layer &layer) {
  Value weight = getUnannotated(*layer.find(OperandRole::Weight)).get();
  // Layers share a splat only by chance, and a copy of it costs nothing.
  if (readUniform(weight))
    return true;
  for (Value root = getViewRoot(weight); getOnlyUse(weight);
       weight = getViewedOperand(weight.getDefiningOp())->get())
    if (weight == root)
      return true;
  return false;
}

bool isRescalable(const Layer &layer) {
  return isMatrixLayer(layer) && ownsWeight(layer) &&
         llvm::none_of(layer.operands, [](const LayerOperand &operand) {
           return hasFixedScale(operand.get());
         });
}

InputKey getInputKey(const Layer &layer) {
  const LayerOperand &input = layer.operands.front();
  return {input.get(), input.layout.back(), input.edge->getOwner()->getBlock()};
}

AnnotateOp findWeightSite(const Layer &layer) {
  if (!isMatrixLayer(layer))
    return nullptr;
  const LayerOperand &weight = *layer.find(OperandRole::Weight);
  auto site = weight.get().getDefiningOp<AnnotateOp>();
  auto spec = site ? dyn_cast<SpecAttr>(site.getSpec()) : nullptr;
  if (!spec || spec.getDynamic() || !getOnlyUse(site))
    return nullptr;
  ArrayRef<int64_t> rows = weight.layout.front();
  bool fits =
      spec.getGranularity() != Granularity::Group
          ? site.getAxes().empty() || site.getAxes() == rows
          : site.getAxes() == rows &&
                llvm::is_sorted(
                    llvm::drop_begin(flatten(weight.layout), rows.size())) &&
                llvm::all_of(
                    flatten(weight.layout),
                    [&, view = getConstantView(site.getInput())](int64_t axis) {
                      return view.variesAlong(axis) || view.shape[axis] == 1;
                    });
  return fits ? site : nullptr;
}

std::optional<WeightMatrix> WeightMatrix::read(const Layer &layer) {
  if (!isMatrixLayer(layer))
    return std::nullopt;
  const LayerOperand &weight = *layer.find(OperandRole::Weight);
  std::optional<StridedConstant> constant =
      readConstant(getUnannotated(weight).get());
  if (!constant)
    return std::nullopt;
  WeightMatrix matrix;
  matrix.values = constant->gather<float>(flatten(weight.layout));
  if (matrix.values.empty() ||
      !llvm::all_of(matrix.values, [](float x) { return std::isfinite(x); }))
    return std::nullopt;
  SmallVector<int64_t> shape =
      getCanonicalShape(constant->shape, weight.layout);
  matrix.rows = shape.front();
  matrix.columns = int64_t(matrix.values.size()) / matrix.rows;
  matrix.groups = layer.groups;
  matrix.groupChannels = shape.back();
  return matrix;
}

void WeightMatrix::write(const Layer &layer) const {
  const LayerOperand &weight = *layer.find(OperandRole::Weight);
  setConstant(getUnannotated(weight), flatten(weight.layout), values,
              layer.name + ".weight");
}

std::optional<std::vector<float>> readBias(const Layer &layer) {
  const LayerOperand *bias = layer.find(OperandRole::Bias);
  if (!bias)
    return std::vector<float>();
  Value value = getUnannotated(*bias).get();
  std::optional<StridedConstant> constant =
      hasFixedScale(value) ? std::nullopt : readConstant(value);
  return constant ? std::optional(constant->gather<float>(bias->layout.front()))
                  : std::nullopt;
}

void writeBias(const Layer &layer, const std::vector<float> &values) {
  if (const LayerOperand *bias = layer.find(OperandRole::Bias))
    return setConstant(getUnannotated(*bias), bias->layout.front(), values,
                       layer.name + ".bias");
  setConstant(*cast<linalg::LinalgOp>(layer.anchor).getDpsInitOperand(0),
              getChannelAxes(matchProduct(layer.anchor).value()), values,
              layer.name + ".bias");
}

} // namespace mlir::qgraph

//===- Annotators.cpp - Annotators that serve many kinds ------------------===//

#include "Dialect/Common.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

SmallVector<int64_t> getScaleAxes(const LayerOperand &operand, SpecAttr spec) {
  if (spec.getGranularity() == Granularity::Tensor || operand.layout.empty())
    return {};
  if (operand.role != OperandRole::Activation)
    return llvm::to_vector(operand.layout.front());
  if (spec.getGranularity() == Granularity::Channel)
    return llvm::to_vector(operand.layout.back());
  SmallVector<int64_t> axes;
  for (int64_t axis : llvm::seq(getTensorType(operand.get()).getRank()))
    if (!llvm::is_contained(operand.layout.back(), axis))
      axes.push_back(axis);
  return axes;
}

StringAttr annotateIfSet(const Layer &layer, const LayerOperand &operand,
                         SpecAttr spec, Annotations &annotations) {
  if (!spec)
    return nullptr;
  return annotations.annotateOperand(layer, operand, spec,
                                     getScaleAxes(operand, spec));
}

void annotateInputs(const Layer &layer, const LayerConfig &config,
                    Annotations &annotations) {
  for (const LayerOperand &operand : layer.operands)
    annotateIfSet(layer, operand, config.activation, annotations);
}

void annotateResults(const Layer &layer, const LayerConfig &config,
                     Annotations &annotations) {
  if (config.result)
    for (unsigned index : llvm::seq(layer.getResults().size()))
      annotations.annotateResult(layer, config.result, index);
}

void annotateCopy(const Layer &layer, const LayerConfig &config,
                  Annotations &annotations) {
  SetVector<StringAttr> inputs;
  for (const LayerOperand &operand : layer.operands)
    inputs.insert(
        annotateIfSet(layer, operand, config.activation, annotations));
  if (inputs.contains(StringAttr()))
    return;
  auto shared =
      SharedSpecAttr::get(config.activation.getContext(), inputs.getArrayRef());
  // The readers of a reshape have sites of their own, which share its scale.
  auto hasOwnSite = [&](OpOperand &use) {
    return annotations.getConsumer(use) || isa<AnnotateOp>(use.getOwner());
  };
  for (auto [index, result] : llvm::enumerate(layer.getResults()))
    if (!layer.getTraits().rearranges ||
        llvm::none_of(result.getUses(), hasOwnSite))
      annotations.annotateResult(layer, shared, index);
}

void annotateProduct(const Layer &layer, const LayerConfig &config,
                     Annotations &annotations) {
  StringAttr input =
      annotateIfSet(layer, layer.operands[0], config.activation, annotations);
  StringAttr weight =
      annotateIfSet(layer, layer.operands[1], config.weight, annotations);
  const LayerOperand *bias = layer.find(OperandRole::Bias);
  if (!bias || !config.deriveBias || !input || !weight)
    return;
  // The weight's annotation may be an earlier one, with other axes.
  bool perChannel =
      !layer.operands[1].get().getDefiningOp<AnnotateOp>().getAxes().empty();
  annotations.annotateOperand(
      layer, *bias, DerivedSpecAttr::get(input.getContext(), input, weight),
      perChannel ? ArrayRef(bias->layout.front()) : ArrayRef<int64_t>());
}

} // namespace mlir::qgraph

//===- Annotators.cpp - The built-in annotators ---------------------------===//
//
// Layers annotate what they read. A result is quantized only if a reader asks
// for it, so a layer that feeds float code is not rounded for nothing.
//
//===----------------------------------------------------------------------===//

#include "Annotate/Annotations.h"
#include "Annotate/Regions.h"
#include "Dialect/Common.h"
#include "Layers/Kinds.h"
#include "qgraph/Quantizer.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::AnnotatorRegistry)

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

static StringAttr annotate(const Layer &layer, const LayerOperand &operand,
                           SpecAttr spec, Annotations &annotations) {
  if (!spec)
    return nullptr;
  return annotations.annotateOperand(layer, operand, spec,
                                     getScaleAxes(operand, spec));
}

static void annotateProduct(const Layer &layer, const LayerConfig &config,
                            Annotations &annotations) {
  StringAttr input =
      annotate(layer, layer.operands[0], config.activation, annotations);
  StringAttr weight =
      annotate(layer, layer.operands[1], config.weight, annotations);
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

static void annotateEmbedding(const Layer &layer, const LayerConfig &config,
                              Annotations &annotations) {
  annotate(layer, layer.operands[0], config.weight, annotations);
}

static void annotateInputs(const Layer &layer, const LayerConfig &config,
                           Annotations &annotations) {
  for (const LayerOperand &operand : layer.operands)
    annotate(layer, operand, config.activation, annotations);
}

static void annotateAdd(const Layer &layer, const LayerConfig &config,
                        Annotations &annotations) {
  if (config.shareInputs) {
    StringAttr first =
        annotate(layer, layer.operands[0], config.activation, annotations);
    StringAttr second =
        annotate(layer, layer.operands[1], config.activation, annotations);
    if (first && second && first != second)
      annotations.annotateOperand(
          layer, layer.operands[1],
          SharedSpecAttr::get(first.getContext(), first));
    return;
  }
  const LayerOperand *unrounded = findAccumulatorSide(layer, [&](Value value) {
    const Layer *producer = annotations.getProducer(value);
    return producer && isProduct(*producer) &&
           annotations.isQuantized(*producer);
  });
  for (const LayerOperand &operand : layer.operands)
    if (&operand != unrounded)
      annotate(layer, operand, config.activation, annotations);
}

/// For layers whose every result lies within the range of their inputs.
static void annotateCopy(const Layer &layer, const LayerConfig &config,
                         Annotations &annotations) {
  SetVector<StringAttr> inputs;
  for (const LayerOperand &operand : layer.operands)
    inputs.insert(annotate(layer, operand, config.activation, annotations));
  // The readers of a reshape have sites of their own, which share its scale.
  bool leftToReaders =
      isRearrangement(layer) &&
      llvm::any_of(layer.result.getUses(), [&](OpOperand &use) {
        return annotations.getConsumer(use) || isa<AnnotateOp>(use.getOwner());
      });
  if (!inputs.contains(StringAttr()) && !leftToReaders)
    annotations.annotateResult(
        layer, SharedSpecAttr::get(config.activation.getContext(),
                                   inputs.getArrayRef()));
}

/// The input of a softmax stays float, since a mask would ruin its range.
static void annotateSoftmax(const Layer &layer, const LayerConfig &config,
                            Annotations &annotations) {
  if (config.result)
    annotations.annotateResult(layer, config.result);
}

static void annotateFunction(const Layer &layer, const LayerConfig &config,
                             Annotations &annotations) {
  annotateInputs(layer, config, annotations);
  if (config.result)
    annotations.annotateResult(layer, config.result);
}

AnnotatorRegistry::AnnotatorRegistry() {
  auto addAll = [&](ArrayRef<StringLiteral> kinds, const Annotator &annotator) {
    for (StringRef kind : kinds)
      add(kind, annotator);
  };
  addAll({"linear", "matmul", "moe"}, annotateProduct);
  addAll(kConvolutionKinds, annotateProduct);
  addAll(kViewKinds, annotateCopy);
  addAll({"max_pool2d", "concat", "upsample_nearest2d", "upsample_bilinear2d"},
         annotateCopy);
  addAll({"avg_pool2d", "mul", "sub"}, annotateInputs);
  addAll(kFunctionKinds, annotateFunction);
  add("add", annotateAdd);
  add("embedding", annotateEmbedding);
  add("softmax", annotateSoftmax);
  added.clear();
}

const Annotator *AnnotatorRegistry::lookup(StringRef kind) const {
  auto found = annotators.find(kind);
  return found == annotators.end() ? nullptr : &found->second;
}

} // namespace mlir::qgraph

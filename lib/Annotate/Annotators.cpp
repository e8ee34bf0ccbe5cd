//===- Annotators.cpp - The built-in annotators ---------------------------===//
//
// Layers annotate what they read. A result is quantized only if a reader asks
// for it, so a layer that feeds float code is not rounded for nothing.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Layers/Matching.h"
#include "qgraph/Quantizer.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::AnnotatorRegistry)

namespace mlir::qgraph {

static SmallVector<int64_t> getScaleAxes(const LayerOperand &operand,
                                         SpecAttr spec) {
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

/// For linear, conv2d and matmul.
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

static bool isQuantizedProduct(const Layer *layer,
                               const Annotations &annotations) {
  return layer && annotations.isQuantized(*layer) &&
         (layer->find(OperandRole::Weight) || layer->kind == "matmul");
}

/// Adds and pools gain little from int8 themselves. They are quantized to keep
/// a stretch of the graph in int8: when a quantized product reads their result,
/// or no float op does. A transformer's residual stream thus stays float, as
/// does a concat of results, which often joins unlike ranges.
static bool isInIntegerRegion(const Layer &layer,
                              const Annotations &annotations) {
  bool readAsFloat = false;
  SmallVector<Value> pending = {layer.result};
  while (!pending.empty()) {
    for (OpOperand &use : pending.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      const Layer *consumer = annotations.getConsumer(use);
      if (isQuantizedProduct(consumer, annotations))
        return true;
      if (consumer && consumer->kind == "clamp")
        pending.push_back(consumer->result);
      else if (consumer)
        readAsFloat |= !annotations.isQuantized(*consumer);
      else if (isa<AnnotateOp>(user) || getViewedOperand(user) == &use)
        pending.push_back(user->getResult(0));
      else
        readAsFloat |=
            readsElements(use) && (layer.kind == "concat" ||
                                   !user->hasTrait<OpTrait::IsTerminator>());
    }
  }
  return !readAsFloat;
}

/// Whether `value` is read once, straight from a product's accumulator.
static bool comesFromAccumulator(Value value, const Annotations &annotations) {
  while (getOnlyUse(value)) {
    if (const Layer *producer = annotations.getProducer(value))
      return isQuantizedProduct(producer, annotations);
    OpOperand *source = getViewedOperand(value.getDefiningOp());
    if (!source)
      break;
    value = source->get();
  }
  return false;
}

static void annotateAdd(const Layer &layer, const LayerConfig &config,
                        Annotations &annotations) {
  if (!isInIntegerRegion(layer, annotations))
    return;
  // The add joins one producer's epilogue, so that side is never stored.
  const auto *fused = llvm::find_if(layer.operands, [&](const auto &operand) {
    return comesFromAccumulator(operand.get(), annotations);
  });
  for (const LayerOperand &operand : layer.operands)
    if (&operand != fused)
      annotate(layer, operand, config.activation, annotations);
}

/// For layers whose every result is an element of an input.
static void annotateCopy(const Layer &layer, const LayerConfig &config,
                         Annotations &annotations) {
  if (!config.activation || !isInIntegerRegion(layer, annotations))
    return;
  SetVector<StringAttr> inputs;
  for (const LayerOperand &operand : layer.operands)
    inputs.insert(annotate(layer, operand, config.activation, annotations));
  if (!inputs.contains(StringAttr()))
    annotations.annotateResult(
        layer, SharedSpecAttr::get(config.activation.getContext(),
                                   inputs.getArrayRef()));
}

static void annotateAverage(const Layer &layer, const LayerConfig &config,
                            Annotations &annotations) {
  if (isInIntegerRegion(layer, annotations))
    annotate(layer, layer.operands[0], config.activation, annotations);
}

AnnotatorRegistry::AnnotatorRegistry() {
  for (StringRef kind : {"linear", "conv2d", "matmul"})
    add(kind, annotateProduct);
  for (StringRef kind : {"max_pool2d", "concat", "upsample_nearest2d"})
    add(kind, annotateCopy);
  add("avg_pool2d", annotateAverage);
  add("add", annotateAdd);
}

const Annotator *AnnotatorRegistry::lookup(StringRef kind) const {
  auto found = annotators.find(kind);
  return found == annotators.end() ? nullptr : &found->second;
}

} // namespace mlir::qgraph

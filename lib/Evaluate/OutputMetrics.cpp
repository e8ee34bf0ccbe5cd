//===- OutputMetrics.cpp - The measure that suits each output -------------===//

#include "Evaluate/OutputMetrics.h"
#include "Dialect/Common.h"
#include "Formats/Tensors/ElementType.h"
#include "Layers/Flow.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::qgraph {

OutputMetrics::OutputMetrics(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return;
  std::vector<Layer> layers = findLayers(function->getParentOp());
  Producers producers = mapProducers(layers);
  for (Value result : function.front().getTerminator()->getOperands()) {
    Output &output = outputs.emplace_back();
    output.mayBeLogits = findHead(result, producers);
    output.isMagnitude = isRoundedFloat(result);
    if (auto concat = result.getDefiningOp<tensor::ConcatOp>()) {
      output.axis = int64_t(concat.getDim());
      for (Value part : concat.getInputs())
        output.sizes.push_back(getShape(part)[output.axis]);
      if (ShapedType::isDynamicShape(output.sizes))
        output.sizes.clear();
    }
  }
  masks = findMasks(function, layers);
  adoptStatedKinds(function);
}

OutputMetrics::Output &OutputMetrics::edit(size_t output) {
  outputs.resize(std::max(outputs.size(), output + 1));
  return outputs[output];
}

void OutputMetrics::adoptStatedKinds(func::FuncOp function) {
  for (unsigned index : llvm::seq(function.getNumResults())) {
    if (auto stated =
            function.getResultAttrOfType<BoolAttr>(index, kLogitsAttr)) {
      edit(index).isLogits = stated.getValue();
      edit(index).isStated = true;
    }
  }
}

void OutputMetrics::adoptStatedKinds(const OutputMetrics &other) {
  for (auto [index, output] : llvm::enumerate(other.outputs))
    if (output.isLogits)
      edit(index).isLogits = output.isLogits;
}

void OutputMetrics::fixKind(size_t output, OutputKind kind) {
  edit(output).isLogits = kind == OutputKind::Logits;
}

/// Bytes and shorts are magnitudes, such as pixels or sound.
static bool holdsLabels(qrt_dtype dtype) {
  return llvm::is_contained({QRT_BOOL, QRT_I32, QRT_I64, QRT_U32, QRT_U64},
                            dtype);
}

/// Elements [first, first + size) along `axis`.
static HostTensor cutPart(const HostTensor &whole, int64_t axis, int64_t first,
                          int64_t size) {
  int64_t step = getElementSize(whole.dtype) *
                 getNumElements(ArrayRef(whole.shape).drop_front(axis + 1));
  auto bytes = std::make_shared<std::vector<char>>();
  for (StringRef left = getBytes(whole); !left.empty();
       left = left.drop_front(step * whole.shape[axis]))
    llvm::append_range(*bytes, left.substr(first * step, size * step));
  return {whole.dtype,
          {int64_t(bytes->size()) / getElementSize(whole.dtype)},
          bytes->data(),
          bytes};
}

ErrorSums OutputMetrics::compare(size_t output, const HostTensor &actual,
                                 const HostTensor &expected,
                                 ArrayRef<HostTensor> inputs) const {
  SmallVector<bool> visible;
  for (const Mask &mask : masks) {
    // An output of the mask's own shape may be a pooled vector by chance.
    ArrayRef<int64_t> positions = inputs[mask.argument].shape;
    if (visible.empty() && positions.size() < expected.shape.size() &&
        ArrayRef(expected.shape).take_front(positions.size()) == positions)
      visible = mask.findVisible(inputs[mask.argument]);
  }
  const Output &role = get(output);
  bool takesSoftmax = ElementType::get(expected.dtype).isFloat() &&
                      role.isLogits.value_or(role.mayBeLogits ||
                                             holdsLogProbabilities(expected));
  ErrorSums sums = ErrorSums::compare(actual, expected, takesSoftmax, visible);
  if (!usesVariations)
    return sums;
  sums.parts = {sums};
  int64_t first = 0;
  for (int64_t size :
       visible.empty() ? ArrayRef(role.sizes) : ArrayRef<int64_t>()) {
    sums.parts.push_back(ErrorSums::compare(
        cutPart(actual, role.axis, first, size),
        cutPart(expected, role.axis, first, size), /*takesSoftmax=*/false));
    first += size;
  }
  return sums;
}

OutputKind OutputMetrics::getKind(size_t output, qrt_dtype dtype,
                                  const ErrorSums &sums) const {
  if (holdsLabels(dtype) && !get(output).isMagnitude)
    return OutputKind::Labels;
  const Output &role = get(output);
  if (sums.softmaxRows != 0 && role.isLogits.value_or(sums.looksLikeLogits()))
    return OutputKind::Logits;
  return usesVariations && !role.isStated ? OutputKind::Variations
                                          : OutputKind::Values;
}

} // namespace mlir::qgraph

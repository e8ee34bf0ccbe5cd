//===- Yardstick.cpp - The measure that suits each output -----------------===//

#include "Evaluate/Yardstick.h"
#include "Dialect/Common.h"
#include "Layers/Flow.h"

namespace mlir::qgraph {

Yardstick::Yardstick(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return;
  std::vector<Layer> layers = findLayers(function->getParentOp());
  Producers producers = mapProducers(layers);
  for (Value result : function.front().getTerminator()->getOperands()) {
    const Layer *head = findHead(result, producers);
    outputs.push_back({std::nullopt, head != nullptr, head ? head->name : "",
                       isRoundedFloat(result)});
  }
  masks = findMasks(function, layers);
  obey(function);
}

Yardstick::Output &Yardstick::edit(size_t output) {
  outputs.resize(std::max(outputs.size(), output + 1));
  return outputs[output];
}

void Yardstick::obey(func::FuncOp function) {
  for (unsigned index : llvm::seq(function.getNumResults()))
    if (auto stated =
            function.getResultAttrOfType<BoolAttr>(index, kLogitsAttr))
      edit(index).isLogits = stated.getValue();
}

void Yardstick::obey(const Yardstick &other) {
  for (auto [index, output] : llvm::enumerate(other.outputs))
    if (output.isLogits)
      edit(index).isLogits = output.isLogits;
}

void Yardstick::settle(size_t output, OutputKind kind) {
  edit(output).isLogits = kind == OutputKind::Logits;
}

StringRef Yardstick::getHead(size_t output) const { return get(output).head; }

/// Bytes and shorts are magnitudes, such as pixels or sound.
static bool holdsLabels(qrt_dtype dtype) {
  return llvm::is_contained({QRT_BOOL, QRT_I32, QRT_I64}, dtype);
}

static bool holdsFloats(qrt_dtype dtype) {
  return llvm::is_contained({QRT_F16, QRT_BF16, QRT_F32, QRT_F64}, dtype);
}

ErrorSums Yardstick::compare(size_t output, const HostTensor &actual,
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
  bool takesSoftmax = holdsFloats(expected.dtype) &&
                      role.isLogits.value_or(role.mayBeLogits ||
                                             holdsLogProbabilities(expected));
  return ErrorSums::compare(actual, expected, takesSoftmax, visible);
}

OutputKind Yardstick::getKind(size_t output, qrt_dtype dtype,
                              const ErrorSums &sums) const {
  if (holdsLabels(dtype) && !get(output).isMagnitude)
    return OutputKind::Labels;
  return sums.softmaxRows != 0 &&
                 get(output).isLogits.value_or(sums.looksLikeLogits())
             ? OutputKind::Logits
             : OutputKind::Values;
}

} // namespace mlir::qgraph

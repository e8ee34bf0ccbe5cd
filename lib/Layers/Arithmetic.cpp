//===- Arithmetic.cpp - Sums, differences and products of elements --------===//

#include "Layers/Arithmetic.h"
#include "Analysis/Elementwise.h"
#include "Analysis/Queries.h"
#include "Analysis/Views.h"
#include "Dialect/Common.h"
#include "Layers/Builtin.h"

namespace mlir::qgraph {

std::optional<Layer> matchArithmetic(Operation *op) {
  if (std::optional<std::array<OpOperand *, 2>> terms = matchAdd(op)) {
    Layer layer = createLayer("add", op);
    for (OpOperand *term : *terms)
      layer.operands.push_back({term, OperandRole::Activation, {}});
    return layer;
  }
  // One operand of a difference or product may be broadcast. Those inside a
  // normalization make no layer.
  Operation *step = matchBinary(op);
  if (!isa_and_nonnull<arith::SubFOp, arith::MulFOp>(step) ||
      op->getOperand(0) == op->getOperand(1))
    return std::nullopt;
  Layer layer = createLayer(isa<arith::SubFOp>(step) ? "sub" : "mul", op);
  for (OpOperand &operand : op->getOpOperands().take_front(2)) {
    if (!isF32Tensor(operand.get()) || isConstant(operand.get()) ||
        isStatistic(operand.get()))
      return std::nullopt;
    layer.operands.push_back({&operand, OperandRole::Activation, {}});
  }
  return layer;
}

const LayerOperand *
findAccumulatorSide(const Layer &add,
                    function_ref<bool(Value)> isQuantizedProduct) {
  for (const LayerOperand &operand : add.operands) {
    for (Value value = operand.get(); getOnlyUse(value);) {
      if (isQuantizedProduct(value))
        return &operand;
      OpOperand *source = getViewedOperand(value.getDefiningOp());
      if (!source)
        break;
      value = source->get();
    }
  }
  return nullptr;
}

static void annotateAdd(const Layer &layer, const LayerConfig &config,
                        Annotations &annotations) {
  if (config.shareInputs) {
    StringAttr first =
        annotateIfSet(layer, layer.operands[0], config.activation, annotations);
    StringAttr second =
        annotateIfSet(layer, layer.operands[1], config.activation, annotations);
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
      annotateIfSet(layer, operand, config.activation, annotations);
}

void addArithmeticKinds(KindRegistry &kinds) {
  KindTraits sum;
  sum.computation = Computation::Sum;
  sum.form = CanonicalForm{/*activations=*/2};
  sum.annotator = annotateAdd;
  sum.worth = Worth::UnlessReadAsFloat;
  cantFail(kinds.add("add", sum));

  KindTraits arithmetic;
  arithmetic.computation = Computation::Arithmetic;
  arithmetic.form = CanonicalForm{/*activations=*/2};
  arithmetic.annotator = annotateInputs;
  arithmetic.worth = Worth::UnlessReadOrReturnedAsFloat;
  arithmetic.needsIntegerInputs = true;
  cantFail(kinds.add("sub", arithmetic));
  cantFail(kinds.add("mul", arithmetic));
}

} // namespace mlir::qgraph

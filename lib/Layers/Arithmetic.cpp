//===- Arithmetic.cpp - Sums, differences and products of elements --------===//

#include "Analysis/Elementwise.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"
#include "Layers/Builtin.h"
#include "Layers/Flow.h"

namespace mlir::qgraph {

std::optional<Layer> matchArithmetic(Operation *op) {
  if (std::optional<std::array<OpOperand *, 2>> terms = matchAdd(op))
    return createLayer("add", op, *terms);
  // One operand of a difference or product may be broadcast. Those inside a
  // normalization make no layer.
  Operation *step = matchBinary(op);
  if (!isa_and_nonnull<arith::SubFOp, arith::MulFOp>(step) ||
      op->getOperand(0) == op->getOperand(1))
    return std::nullopt;
  for (Value input : op->getOperands().take_front(2))
    if (!isF32Tensor(input) || isConstant(input) || isStatistic(input))
      return std::nullopt;
  return createLayer(isa<arith::SubFOp>(step) ? "sub" : "mul", op,
                     {&op->getOpOperand(0), &op->getOpOperand(1)});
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

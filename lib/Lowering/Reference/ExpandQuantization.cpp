//===- ExpandQuantization.cpp - qgraph ops as linalg ----------------------===//

#include "Analysis/Elementwise.h"
#include "Dialect/Common.h"
#include "Lowering/Reference/ElementMap.h"
#include "Lowering/Reference/ExpandKernels.h"
#include "Lowering/Reference/ScalarCode.h"
#include "Schemes/KernelBuilder.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

namespace mlir::qgraph {

/// Applies `body(x, scale, zero point)` to each element.
template <typename OpT, typename Body>
static Value mapElements(ImplicitLocOpBuilder &b, OpT op, Body body) {
  ElementMap map(b, op.getInput());
  map.add(op.getScale(), op.getAxes());
  map.add(op.getZeroPoint(), op.getAxes());
  return map.build(op.getType().getElementType(), [&](auto &b, ValueRange x) {
    return body(b, x[0], x[1],
                op.getZeroPoint() ? x[2]
                                  : arith::ConstantIntOp::create(b, 0, 32));
  });
}

/// Requantizes dequantized integers, or the sum of two with one scale, without
/// floats. Null if `op` reads anything else.
static Value expandFixedPoint(ImplicitLocOpBuilder &b, QuantizeOp op) {
  qkernel::EncodingAttr output = getEncoding(op);
  if (!output || !output.isFixedPoint())
    return nullptr;
  Value source = op.getInput();
  Clamp bounds{nullptr, -INFINITY, INFINITY};
  while (std::optional<Clamp> clamp = matchClamp(source.getDefiningOp())) {
    bounds = clamp->then(bounds.low, bounds.high);
    source = clamp->input->get();
  }
  SmallVector<Value, 2> terms = {source};
  if (auto operands = matchAdd(source.getDefiningOp()))
    terms = {(*operands)[0]->get(), (*operands)[1]->get()};
  SmallVector<KernelInput, 2> inputs;
  for (Value term : terms) {
    std::optional<KernelInput> input = getStaticInput(term);
    if (!input || (!inputs.empty() &&
                   input->encoding.getScale() != inputs[0].encoding.getScale()))
      return nullptr;
    inputs.push_back(*input);
  }

  FixedPoint factor(double(inputs[0].encoding.getScaleValue()) /
                    output.getScaleValue());
  ElementMap map(b, inputs[0].data);
  map.add(inputs.size() > 1 ? inputs[1].data : nullptr);
  return map.build(op.getType().getElementType(), [&](auto &b, ValueRange x) {
    Value sum = centerScalar(b, x[0], inputs[0].encoding, b.getI32Type());
    if (inputs.size() > 1)
      sum = arith::AddIOp::create(
          b, sum, centerScalar(b, x[1], inputs[1].encoding, b.getI32Type()));
    Value multiplier = arith::ConstantIntOp::create(b, factor.multiplier, 32);
    return rescaleScalar(b, sum, multiplier,
                         arith::ConstantIntOp::create(b, factor.shift, 32),
                         output, bounds.low, bounds.high);
  });
}

Value expand(ImplicitLocOpBuilder &b, QuantizeOp op) {
  if (Value codes = expandFixedPoint(b, op))
    return codes;
  RoundingRule rule{op.getMin(), op.getMax(),
                    op.getType().getElementTypeBitWidth(), op.getDivide(),
                    op.getRounding()};
  return mapElements(b, op,
                     [&](auto &b, Value x, Value scale, Value zeroPoint) {
                       return encodeScalar(b, x, scale, zeroPoint, rule);
                     });
}

Value expand(ImplicitLocOpBuilder &b, DequantizeOp op) {
  return mapElements(
      b, op, [&](auto &b, Value q, Value scale, Value zeroPoint) {
        return decodeScalar(b, q, scale, zeroPoint, op.getIsUnsigned());
      });
}

/// max(max(abs(x)) / divisor, floor) for each index of `axes`, or NaN if an
/// element is not finite.
static Value findScales(ImplicitLocOpBuilder &b, Value input,
                        ArrayRef<int64_t> axes, float divisor, float floor) {
  SmallVector iterators(getShape(input).size(), utils::IteratorType::reduction);
  SmallVector<OpFoldResult> sizes;
  for (int64_t axis : axes) {
    iterators[axis] = utils::IteratorType::parallel;
    sizes.push_back(tensor::getMixedSize(b, b.getLoc(), input, axis));
  }
  AffineMap loops = b.getMultiDimIdentityMap(iterators.size());
  Value peaks = createGeneric(
      b, input, createZeroFill(b, sizes, b.getF32Type()),
      {loops, loops.getSubMap(llvm::to_vector_of<unsigned>(axes))}, iterators,
      [](auto &b, ValueRange x) {
        return arith::MaximumFOp::create(b, math::AbsFOp::create(b, x[0]),
                                         x[1]);
      });
  return ElementMap(b, peaks).build(b.getF32Type(), [&](auto &b, ValueRange x) {
    Value quotient =
        b.template createOrFold<arith::DivFOp>(x[0], createFloat(b, divisor));
    Value scale = arith::MaximumFOp::create(b, quotient, createFloat(b, floor));
    Value finite = arith::CmpFOp::create(b, arith::CmpFPredicate::OLE, x[0],
                                         createFloat(b, FLT_MAX));
    return arith::SelectOp::create(b, finite, scale, createFloat(b, NAN));
  });
}

Value expand(ImplicitLocOpBuilder &b, DynamicScaleOp op) {
  return findScales(b, op.getInput(), op.getAxes(),
                    op.getDivisor().convertToFloat(), kMinScale);
}

SmallVector<Value> expand(ImplicitLocOpBuilder &b, WeightQuantizeOp op) {
  Value weight = op.getWeight();
  if (!isF32Tensor(weight))
    weight =
        ElementMap(b, weight).build(b.getF32Type(), [](auto &b, ValueRange x) {
          return arith::ExtFOp::create(b, b.getF32Type(), x[0]);
        });
  Value scales = findScales(b, weight, 1, /*divisor=*/1, /*floor=*/1e-30F);
  ElementMap map(b, weight);
  map.add(scales, 1);
  Value codes = map.build(b.getI8Type(), [](auto &b, ValueRange x) {
    Value factor = arith::DivFOp::create(b, createFloat(b, 127), x[1]);
    return encodeScalar(b, arith::MulFOp::create(b, x[0], factor),
                        createFloat(b, 1),
                        arith::ConstantIntOp::create(b, 0, 32),
                        {-127, 127, 8, /*divide=*/false, Rounding::Even});
  });
  return {codes, scales};
}

} // namespace mlir::qgraph

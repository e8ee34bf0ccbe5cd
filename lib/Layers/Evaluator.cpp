//===- Evaluator.cpp - Compile-time values of constants -------------------===//

#include "Layers/Evaluator.h"
#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qgraph {

std::optional<Elements> Elements::get(Attribute attribute) {
  if (auto number = dyn_cast<FloatAttr>(attribute))
    return Elements({number.getValueAsDouble()});
  if (auto number = dyn_cast<IntegerAttr>(attribute))
    return Elements({number.getValue().roundToDouble(
        /*isSigned=*/number.getValue().getBitWidth() > 1)});
  std::optional<ArrayRef<char>> bytes = getStoredBytes(attribute);
  if (!bytes)
    return std::nullopt;

  Elements elements;
  elements.bytes = bytes->data();
  elements.splat = isa<SplatElementsAttr>(attribute);
  Builder b(attribute.getContext());
  std::pair<Type, Storage> storages[] = {
      {b.getF32Type(), Storage::F32},   {b.getI8Type(), Storage::I8},
      {b.getF64Type(), Storage::F64},   {b.getF16Type(), Storage::F16},
      {b.getBF16Type(), Storage::BF16}, {b.getI16Type(), Storage::I16},
      {b.getI32Type(), Storage::I32},   {b.getI64Type(), Storage::I64}};
  for (auto [type, storage] : storages) {
    elements.storage = storage;
    if (type == cast<ElementsAttr>(attribute).getElementType())
      return elements;
  }
  return std::nullopt;
}

double Elements::loadUncommon(int64_t index) const {
  switch (storage) {
  case Storage::F16:
  case Storage::BF16:
    return APFloat(storage == Storage::F16 ? APFloat::IEEEhalf()
                                           : APFloat::BFloat(),
                   APInt(16, load<uint16_t>(index)))
        .convertToDouble();
  case Storage::I16:
    return load<int16_t>(index);
  case Storage::I32:
    return load<int32_t>(index);
  case Storage::I64:
    return static_cast<double>(load<int64_t>(index));
  default:
    return load<double>(index);
  }
}

static double roundTo(Type type, double value) {
  if (type.isF32())
    return static_cast<float>(value);
  auto floatType = dyn_cast<FloatType>(type);
  if (!floatType || type.isF64())
    return value;
  APFloat rounded(value);
  bool losesInfo = false;
  rounded.convert(floatType.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                  &losesInfo);
  return rounded.convertToDouble();
}

std::optional<double> evaluateScalarOp(Operation *op, ArrayRef<double> x) {
  using Result = std::optional<double>;
  Result result =
      TypeSwitch<Operation *, Result>(op)
          .Case([&](arith::ConstantOp constant) -> Result {
            std::optional<Elements> value = Elements::get(constant.getValue());
            return value ? Result((*value)[0]) : std::nullopt;
          })
          .Case([&](arith::AddFOp) { return x[0] + x[1]; })
          .Case([&](arith::SubFOp) { return x[0] - x[1]; })
          .Case([&](arith::MulFOp) { return x[0] * x[1]; })
          .Case([&](arith::DivFOp) { return x[0] / x[1]; })
          .Case([&](arith::NegFOp) { return -x[0]; })
          .Case([&](arith::MaxNumFOp) { return std::fmax(x[0], x[1]); })
          .Case([&](arith::MinNumFOp) { return std::fmin(x[0], x[1]); })
          .Case([&](arith::MaximumFOp) {
            return std::isnan(x[1]) ? x[1] : std::max(x[0], x[1]);
          })
          .Case([&](arith::MinimumFOp) {
            return std::isnan(x[1]) ? x[1] : std::min(x[0], x[1]);
          })
          .Case<arith::ExtFOp, arith::TruncFOp>([&](auto) { return x[0]; })
          .Case<arith::SIToFPOp, arith::ExtSIOp>([&](auto cast) {
            return getElementTypeOrSelf(cast.getIn()).isInteger(1) ? -x[0]
                                                                   : x[0];
          })
          .Case<arith::UIToFPOp, arith::ExtUIOp>([&](auto cast) {
            auto bits =
                int(getElementTypeOrSelf(cast.getIn()).getIntOrFloatBitWidth());
            return x[0] < 0 ? x[0] + std::ldexp(1, bits) : x[0];
          })
          .Case([&](math::LogOp) { return std::log(x[0]); })
          .Case([&](arith::CmpFOp compare) {
            return arith::applyCmpPredicate(compare.getPredicate(),
                                            APFloat(x[0]), APFloat(x[1]))
                       ? 1.0
                       : 0.0;
          })
          .Case([&](arith::SelectOp) { return x[0] != 0 ? x[1] : x[2]; })
          .Case([&](math::SqrtOp) { return std::sqrt(x[0]); })
          .Case([&](math::RsqrtOp) { return 1 / std::sqrt(x[0]); })
          .Case([&](math::AbsFOp) { return std::abs(x[0]); })
          .Case([&](math::ExpOp) { return std::exp(x[0]); })
          .Case([&](math::TanhOp) { return std::tanh(x[0]); })
          .Case<math::PowFOp, math::FPowIOp>(
              [&](auto) { return std::pow(x[0], x[1]); })
          .Default([](Operation *) { return std::nullopt; });
  if (!result)
    return std::nullopt;
  return roundTo(getElementTypeOrSelf(op->getResult(0)), *result);
}

bool isEvaluable(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    Type type = getElementTypeOrSelf(constant.getType());
    if (!isa<ShapedType>(constant.getType()))
      return type.isIntOrIndexOrFloat();
    return isa<RankedTensorType>(constant.getType()) &&
           isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(
               constant.getValue()) &&
           (isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type) ||
            (type.isSignlessInteger() &&
             llvm::is_contained({8U, 16U, 32U, 64U},
                                type.getIntOrFloatBitWidth())));
  }
  return isa<linalg::YieldOp, cf::AssertOp>(op) ||
         (op->getNumOperands() <= 3 && evaluateScalarOp(op, {1, 1, 1}));
}

/// Runs an elementwise body once. `values` holds its arguments and captures.
static std::optional<double> evaluateBody(Block &body, unsigned result,
                                          DenseMap<Value, double> &values) {
  SmallVector<double, 4> operands;
  for (Operation &op : body) {
    operands.clear();
    for (Value operand : op.getOperands()) {
      if (!values.contains(operand)) {
        std::optional<Elements> captured = evaluate(operand);
        if (!captured)
          return std::nullopt;
        values[operand] = (*captured)[0];
      }
      operands.push_back(values[operand]);
    }
    if (isa<linalg::YieldOp>(op))
      return operands[result];
    if (isa<cf::AssertOp>(op) && operands[0] != 0)
      continue;
    std::optional<double> value = evaluateScalarOp(&op, operands);
    if (!value)
      return std::nullopt;
    values[op.getResult(0)] = *value;
  }
  return std::nullopt;
}

static std::optional<Elements> evaluateLinalg(linalg::LinalgOp op,
                                              OpResult result) {
  if (!getTensorType(result).hasStaticShape())
    return std::nullopt;
  // Widening changes no value, so half-precision weights are read in place.
  Block &body = *op.getBlock();
  if (llvm::hasNItems(body, 2) && isa<arith::ExtFOp>(body.front()) &&
      op.getNumDpsInputs() == 1 &&
      body.front().getOperand(0) == body.getArgument(0) &&
      body.back().getOperand(0) == body.front().getResult(0) &&
      llvm::all_equal(op.getIndexingMapsArray()) &&
      op->getOperand(0).getDefiningOp<arith::ConstantOp>())
    return evaluate(op->getOperand(0));
  SmallVector<std::pair<Value, std::vector<double>>> inputs;
  for (OpOperand *operand : op.getDpsInputOperands()) {
    std::optional<StridedConstant> input = readOverResult(op, operand);
    if (!input)
      return std::nullopt;
    inputs.emplace_back(op.getMatchingBlockArgument(operand),
                        input->gatherAll<double>());
  }
  std::vector<double> results(getTensorType(result).getNumElements());
  DenseMap<Value, double> values;
  for (auto [index, element] : llvm::enumerate(results)) {
    for (auto &[argument, elements] : inputs)
      values[argument] = elements[index];
    std::optional<double> value =
        evaluateBody(*op.getBlock(), result.getResultNumber(), values);
    if (!value)
      return std::nullopt;
    element = *value;
  }
  return Elements(std::move(results));
}

static std::optional<Elements> evaluateDequantize(DequantizeOp op) {
  std::optional<QuantizedConstant> constant = readQuantizedConstant(op);
  if (!constant || !op.getType().hasStaticShape())
    return std::nullopt;
  double modulus =
      std::ldexp(1, int(op.getInput().getType().getElementTypeBitWidth()));
  std::vector<double> values = constant->codes.gatherAll<double>();
  for (auto [value, scale, zeroPoint] :
       llvm::zip_equal(values, constant->scales.gatherAll<float>(),
                       constant->zeroPoints.gatherAll<double>())) {
    double code = op.getIsUnsigned() && value < 0 ? value + modulus : value;
    value = static_cast<float>(code - zeroPoint) * scale;
  }
  return Elements(std::move(values));
}

// The recursion through operands is as shallow as isConstant's bound.
std::optional<Elements> evaluate(Value value) {
  if (!isConstant(value))
    return std::nullopt;
  Attribute attribute;
  if (matchPattern(value, m_Constant(&attribute)))
    return Elements::get(attribute);

  Operation *op = value.getDefiningOp();
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    return evaluateLinalg(linalgOp, cast<OpResult>(value));
  if (auto dequantize = dyn_cast<DequantizeOp>(op))
    return evaluateDequantize(dequantize);
  if (isReshape(op)) {
    std::optional<StridedConstant> source = readConstant(op->getOperand(0));
    if (!source || ShapedType::isDynamicShape(source->shape))
      return std::nullopt;
    return Elements(source->gatherAll<double>());
  }
  // What remains is a scalar op, perhaps applied to whole tensors.
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (isa<AnnotateOp>(op) || (type && !type.hasStaticShape()))
    return std::nullopt;
  SmallVector<std::vector<double>> inputs;
  for (Value operand : op->getOperands()) {
    std::optional<StridedConstant> input = readConstant(operand);
    if (!input)
      return std::nullopt;
    inputs.push_back(input->gatherAll<double>());
  }
  std::vector<double> results(type ? type.getNumElements() : 1);
  SmallVector<double> operands(inputs.size());
  for (auto [index, element] : llvm::enumerate(results)) {
    for (auto [operand, input] : llvm::zip_equal(operands, inputs))
      operand = input[input.size() == 1 ? 0 : index];
    std::optional<double> result = evaluateScalarOp(op, operands);
    if (!result)
      return std::nullopt;
    element = *result;
  }
  return Elements(std::move(results));
}

} // namespace mlir::qgraph

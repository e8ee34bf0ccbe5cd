//===- Evaluator.cpp - Compile-time values of constants -------------------===//

#include "Analysis/Evaluator.h"
#include "Analysis/Constants.h"
#include "Analysis/Elementwise.h"
#include "Analysis/Packed.h"
#include "Analysis/ScalarProgram.h"
#include "Dialect/Common.h"
#include "Runtime/Common/Floats.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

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
    return qrt::floatOfHalf(load<uint16_t>(bytes, index));
  case Storage::BF16:
    return qrt::floatOfBFloat(load<uint16_t>(bytes, index));
  case Storage::I16:
    return load<int16_t>(bytes, index);
  case Storage::I32:
    return load<int32_t>(bytes, index);
  case Storage::I64:
    return static_cast<double>(load<int64_t>(bytes, index));
  default:
    return load<double>(bytes, index);
  }
}

std::optional<double> evaluateScalarOp(Operation *op, ArrayRef<double> x) {
  if (Attribute constant; matchPattern(op, m_Constant(&constant))) {
    std::optional<Elements> value = Elements::get(constant);
    return value ? std::optional((*value)[0]) : std::nullopt;
  }
  ScalarFunction function = getScalarFunction(op);
  return function ? function(x) : std::nullopt;
}

bool isEvaluable(Operation *op) {
  if (Attribute value; matchPattern(op, m_Constant(&value))) {
    Type shaped = op->getResult(0).getType(),
         type = getElementTypeOrSelf(shaped);
    if (!isa<ShapedType>(shaped))
      return type.isIntOrIndexOrFloat() && isa<FloatAttr, IntegerAttr>(value);
    return isa<RankedTensorType>(shaped) &&
           isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(value) &&
           (isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type) ||
            (type.isSignlessInteger() &&
             llvm::is_contained({8U, 16U, 32U, 64U},
                                type.getIntOrFloatBitWidth())));
  }
  return isa<linalg::YieldOp, cf::AssertOp>(op) || getScalarFunction(op);
}

std::optional<std::vector<double>>
evaluateInBody(linalg::LinalgOp op, Value value, ArrayRef<int64_t> shape) {
  std::optional<ScalarProgram> program = ScalarProgram::compile(op, value);
  if (!program || ShapedType::isDynamicShape(shape))
    return std::nullopt;
  SmallVector<std::pair<unsigned, StridedConstant>, 0> inputs;
  for (OpOperand *operand : op.getDpsInputOperands()) {
    if (!program->readsInput(operand->getOperandNumber()))
      continue;
    std::optional<StridedConstant> input = readOverResult(op, operand);
    if (!input)
      return std::nullopt;
    inputs.emplace_back(operand->getOperandNumber(), *input);
  }

  AffineMap loops = op.getIndexingMapsArray().back();
  SmallVector<int64_t> position(shape.size());
  std::vector<double> results(ShapedType::getNumElements(shape));
  for (double &element : results) {
    for (auto [axis, index] : llvm::enumerate(position))
      program->setLoop(loops.getDimPosition(axis), index);
    for (auto &[number, input] : inputs)
      program->setInput(number, input.elements[std::inner_product(
                                    position.begin(), position.end(),
                                    input.strides.begin(), input.offset)]);
    std::optional<double> result = program->run();
    if (!result)
      return std::nullopt;
    element = *result;
    for (size_t axis = shape.size();
         axis-- > 0 && ++position[axis] == shape[axis];)
      position[axis] = 0;
  }
  return results;
}

/// Copies the constant `source` into `values`, which `place` is a view of.
static bool paste(Value source, const StridedView &place,
                  std::vector<double> &values) {
  std::optional<StridedConstant> constant = readConstant(source);
  if (!constant)
    return false;
  std::vector<double> elements = constant->gatherAll<double>();
  const double *next = elements.data();
  forEachOffset(constant->shape, place.strides, place.offset,
                [&](int64_t offset) { values[offset] = *next++; });
  return true;
}

/// For a pad or a concat.
static std::optional<Elements> evaluateAssembly(Operation *op) {
  RankedTensorType type = getTensorType(op->getResult(0));
  StridedView place = getRowMajorView(op->getResult(0));
  std::vector<double> values(type.getNumElements());
  if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    std::optional<double> filler = readUniform(pad.getConstantPaddingValue());
    llvm::fill(values, filler.value_or(0));
    place.offset = linearize(pad.getStaticLow(), place.strides);
    if (!filler || !paste(pad.getSource(), place, values))
      return std::nullopt;
  } else {
    size_t axis = cast<tensor::ConcatOp>(op).getDim();
    for (Value input : op->getOperands()) {
      if (!paste(input, place, values))
        return std::nullopt;
      place.offset += getShape(input)[axis] * place.strides[axis];
    }
  }
  return Elements(std::move(values));
}

static std::optional<Elements> evaluateReduction(linalg::LinalgOp op) {
  auto program = ScalarProgram::compile(op, getYielded(op));
  std::optional<StridedConstant> input = readConstant(op->getOperand(0)),
                                 init = readConstant(op->getOperand(1));
  if (!program || !input || !init)
    return std::nullopt;
  SmallVector<int64_t> strides(op.getNumLoops());
  for (auto [expr, stride] :
       llvm::zip_equal(op.getIndexingMapsArray().back().getResults(),
                       computeStrides(init->shape)))
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      strides[loop.getPosition()] = stride;
  std::vector<double> terms = input->gatherAll<double>(),
                      results = init->gatherAll<double>();
  const double *next = terms.data();
  bool defined = true;
  forEachOffset(input->shape, strides, 0, [&](int64_t offset) {
    program->setInput(0, *next++);
    program->setInput(1, results[offset]);
    std::optional<double> result = program->run();
    defined &= result.has_value();
    results[offset] = result.value_or(0);
  });
  return defined ? std::optional(Elements(std::move(results))) : std::nullopt;
}

static std::optional<Elements> evaluateLinalg(linalg::LinalgOp op) {
  if (!getTensorType(op->getResult(0)).hasStaticShape())
    return std::nullopt;
  if (isSimpleReduction(op))
    return evaluateReduction(op);

  // Widening changes no value, so half-precision weights are read in place.
  if (Value narrow = getWidened(op);
      narrow && narrow.getDefiningOp<arith::ConstantOp>())
    return evaluate(narrow);

  std::optional<std::vector<double>> values =
      evaluateInBody(op, getYielded(op), getShape(op->getResult(0)));
  if (!values)
    return std::nullopt;
  return Elements(std::move(*values));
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
    return evaluateLinalg(linalgOp);
  if (auto dequantize = dyn_cast<DequantizeOp>(op))
    return evaluateDequantize(dequantize);
  if (auto packed = dyn_cast<ReconstructOp>(op))
    return evaluateReconstruct(packed);
  if (isa<tensor::PadOp, tensor::ConcatOp>(op))
    return evaluateAssembly(op);
  if (isReshape(op) || isa<tensor::ExtractSliceOp>(op)) {
    // A reshape keeps the order of the elements, even where it is no view.
    std::optional<StridedConstant> source =
        readConstant(isReshape(op) ? op->getOperand(0) : value);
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

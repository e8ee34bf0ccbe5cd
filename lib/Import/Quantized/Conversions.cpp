//===- Conversions.cpp - Building the ops of Q/DQ form --------------------===//

#include "Import/Quantized/Conversions.h"
#include "Analysis/Builders.h"
#include "Analysis/Layout.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::qgraph {

Channels::Channels(ArrayRef<int64_t> axes, std::vector<double> values)
    : axes(axes), values(std::move(values)) {
  if (llvm::all_equal(this->values)) {
    this->axes.clear();
    this->values.resize(1);
  }
}

std::optional<Channels>
combine(ArrayRef<Channels> operands,
        function_ref<double(ArrayRef<double>)> function) {
  Channels result;
  for (const Channels &operand : operands) {
    if (result.isUniform())
      result = operand;
    else if (!operand.isUniform() && operand.axes != result.axes)
      return std::nullopt;
  }
  SmallVector<double> x(operands.size());
  for (auto [index, value] : llvm::enumerate(result.values)) {
    for (auto [element, operand] : llvm::zip_equal(x, operands))
      element = operand[index];
    value = function(x);
  }
  return Channels(result.axes, std::move(result.values));
}

bool Conversion::isValid() const {
  NumberFormat storage = forStorage(bits, isUnsigned());
  auto isScale = [](double s) { return isValidScale(float(s)); };
  auto isCode = [&](double z) {
    return z >= double(min) && z <= double(max) && z <= INT32_MAX &&
           z == std::rint(z);
  };
  return min < max && min >= storage.min && max <= storage.max &&
         (zeroPoint.isUniform() || getAxes() == ArrayRef(zeroPoint.axes)) &&
         llvm::all_of(scale.values, isScale) &&
         llvm::all_of(zeroPoint.values, isCode);
}

void Conversion::shiftCodes(int64_t distance) {
  min += distance;
  max += distance;
  for (double &value : zeroPoint.values)
    value += static_cast<double>(distance);
}

template <typename OpT>
std::optional<Conversion> readConversion(OpT op) {
  Conversion conversion = NumberFormat::get(op);
  auto read = [&](Value parameter, Channels &channels) {
    std::optional<StridedConstant> constant = readConstant(parameter);
    if (!constant || ShapedType::isDynamicShape(constant->shape) ||
        ArrayRef(constant->shape) != ArrayRef(pick(getShape(op), op.getAxes())))
      return false;
    channels = Channels(op.getAxes(), constant->gatherAll<double>());
    return true;
  };
  if (!read(op.getScale(), conversion.scale) ||
      (op.getZeroPoint() && !read(op.getZeroPoint(), conversion.zeroPoint)) ||
      !conversion.isValid())
    return std::nullopt;
  return conversion;
}

template std::optional<Conversion> readConversion(QuantizeOp);
template std::optional<Conversion> readConversion(DequantizeOp);

std::optional<float> findScaleNear(double estimate,
                                   function_ref<bool(float)> fits) {
  auto nearest = static_cast<float>(estimate);
  for (float scale : {nearest, std::nextafter(nearest, 0.0F),
                      std::nextafter(nearest, INFINITY)})
    if (isValidScale(scale) && fits(scale))
      return scale;
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// ConversionBuilder
//===----------------------------------------------------------------------===//

template <typename Code>
static std::vector<Code> narrow(ArrayRef<double> codes) {
  std::vector<Code> narrowed;
  narrowed.reserve(codes.size());
  for (double code : codes)
    narrowed.push_back(static_cast<Code>(static_cast<int64_t>(code)));
  return narrowed;
}

Value ConversionBuilder::createCodes(ArrayRef<int64_t> shape,
                                     ArrayRef<double> codes, unsigned bits) {
  auto create = [&](const auto &values) {
    return createConstant(*this, getLoc(), shape, values, nextName());
  };
  return bits == 8    ? create(narrow<int8_t>(codes))
         : bits == 16 ? create(narrow<int16_t>(codes))
                      : create(narrow<int32_t>(codes));
}

QuantizeOps ConversionBuilder::createParameters(const Conversion &conversion,
                                                Value like) {
  ArrayRef<int64_t> axes = conversion.getAxes();
  QuantizeOps ops{conversion,
                  createParameter<float>(conversion.scale, axes, like)};
  ops.axes.assign(axes);
  if (!conversion.zeroPoint.isUniform() || conversion.zeroPoint[0] != 0)
    ops.zeroPoint = createParameter<int32_t>(conversion.zeroPoint, axes, like);
  return ops;
}

namespace {
/// The elements of a constant, without its broadcasts.
struct StoredConstant {
  SmallVector<int64_t> axes, shape;
  std::vector<double> values;
};
} // namespace

static std::optional<StoredConstant> readStored(Value value,
                                                ArrayRef<int64_t> keptAxes) {
  std::optional<StridedConstant> constant = readConstant(value);
  if (!constant)
    return std::nullopt;
  SmallVector<int64_t> axes(keptAxes);
  for (auto [axis, size] : llvm::enumerate(constant->shape))
    if (size == 1)
      axes.push_back(static_cast<int64_t>(axis));
  axes = constant->getStoredAxes(axes);
  SmallVector<int64_t> shape = pick(constant->shape, axes);
  if (ShapedType::isDynamicShape(shape) ||
      llvm::is_contained(constant->shape, 0))
    return std::nullopt;
  return StoredConstant{axes, shape, constant->gather<double>(axes)};
}

Value ConversionBuilder::quantizeConstant(Value input, const Conversion &to) {
  std::optional<StoredConstant> stored = readStored(input, to.getAxes());
  if (!stored)
    return nullptr;
  double *next = stored->values.data();
  StridedView channels = getViewAlong(getShape(input), to.getAxes());
  forEachOffset(stored->shape, pick(channels.strides, stored->axes), 0,
                [&](int64_t c) {
                  *next = double(to.quantize(float(*next), float(to.scale[c]),
                                             to.zeroPoint[c]));
                  ++next;
                });
  return createBroadcastLike(
      *this, createCodes(stored->shape, stored->values, to.bits), stored->axes,
      input);
}

Value ConversionBuilder::quantize(Value input, const Conversion &conversion) {
  Value codes = quantizeConstant(input, conversion);
  if (codes || conversion.bits == 32)
    return codes;
  return createParameters(conversion, input).quantize(*this, getLoc(), input);
}

Value ConversionBuilder::dequantize(Value codes, const Conversion &conversion) {
  QuantizeOps ops = createParameters(conversion, codes);
  std::optional<StoredConstant> stored;
  if (!codes.getDefiningOp<arith::ConstantOp>())
    stored = readStored(codes, ops.axes);
  if (!stored)
    return ops.dequantize(*this, getLoc(), codes);
  for (int64_t &axis : ops.axes)
    axis = llvm::find(stored->axes, axis) - stored->axes.begin();
  Value values = ops.dequantize(
      *this, getLoc(),
      createCodes(stored->shape, stored->values, conversion.bits));
  return createBroadcastLike(*this, values, stored->axes, codes);
}

//===----------------------------------------------------------------------===//
// Changing element types
//===----------------------------------------------------------------------===//

Value createCast(OpBuilder &builder, Value value, Type elementType) {
  if (getElementTypeOrSelf(value) == elementType)
    return value;
  if (!isa<RankedTensorType>(value.getType()))
    return convertScalarToDtype(builder, value.getLoc(), value, elementType,
                                /*isUnsignedCast=*/false);
  ImplicitLocOpBuilder b(value.getLoc(), builder);
  return createMap(b, tensor::getMixedSizes(b, b.getLoc(), value), elementType,
                   value, {b.getMultiDimIdentityMap(getShape(value).size())},
                   [&](OpBuilder &nested, ValueRange x) {
                     return createCast(nested, x[0], elementType);
                   });
}

std::pair<Value, SmallVector<Operation *>> peelViews(Value value) {
  SmallVector<Operation *> views;
  while (OpOperand *source = getViewedOperand(value.getDefiningOp())) {
    views.push_back(source->getOwner());
    value = source->get();
  }
  return {value, llvm::to_vector(llvm::reverse(views))};
}

Value cloneViews(OpBuilder &builder, ArrayRef<Operation *> views,
                 Value source) {
  for (Operation *view : views)
    source = cloneView(builder, view, source);
  return source;
}

} // namespace mlir::qgraph

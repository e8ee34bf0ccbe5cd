//===- Conversions.h - Building the ops of Q/DQ form ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_IMPORT_QUANTIZED_CONVERSIONS_H
#define QGRAPH_LIB_IMPORT_QUANTIZED_CONVERSIONS_H

#include "Analysis/Constants.h"
#include "Numerics/QuantizeOps.h"

namespace mlir::qgraph {

/// A parameter such as a scale or a bias, with one value for each index of some
/// `axes` of a tensor, in row-major order. Without axes, it has a single value.
struct Channels {
  Channels(double value = 0) : values{value} {}
  /// Equal values need no axes.
  Channels(ArrayRef<int64_t> axes, std::vector<double> values);

  bool isUniform() const { return axes.empty(); }
  double operator[](size_t index) const {
    return values[isUniform() ? 0 : index];
  }

  SmallVector<int64_t> axes;
  std::vector<double> values;
};

/// Applies `function` channel by channel. Fails if the axes disagree.
std::optional<Channels>
combine(ArrayRef<Channels> operands,
        function_ref<double(ArrayRef<double>)> function);

/// The operands and attributes of a quantize or a dequantize.
struct Conversion : NumberFormat {
  Conversion(const NumberFormat &format = {}) : NumberFormat(format) {}

  Channels scale = 1, zeroPoint = 0;

  ArrayRef<int64_t> getAxes() const {
    return scale.isUniform() ? zeroPoint.axes : scale.axes;
  }
  /// Whether the ops' verifiers would accept it.
  bool isValid() const;
  /// Adds `distance` to every code, which leaves its real value the same.
  void shiftCodes(int64_t distance);
};

/// The parameters of a QuantizeOp or a DequantizeOp. Fails unless the scale and
/// the zero point are constants.
template <typename OpT>
std::optional<Conversion> readConversion(OpT op);

/// The f32 nearest to `estimate`, or one beside it, that `fits`.
std::optional<float> findScaleNear(double estimate,
                                   function_ref<bool(float)> fits);

/// Builds quantize and dequantize ops with their constants, and folds them
/// where their input is a constant too.
class ConversionBuilder : public ImplicitLocOpBuilder {
public:
  explicit ConversionBuilder(MLIRContext *context)
      : ImplicitLocOpBuilder(UnknownLoc::get(context), context) {}

  /// Builds before `op`, at its location.
  void moveTo(Operation *op) {
    setInsertionPoint(op);
    setLoc(op->getLoc());
  }

  /// The integers of a constant, or null if `input` cannot be read.
  Value quantizeConstant(Value input, const Conversion &conversion);
  /// Only a constant can be quantized to 32 bits; else the result is null.
  Value quantize(Value input, const Conversion &conversion);
  /// A constant is dequantized as it is stored, and broadcast afterwards.
  Value dequantize(Value codes, const Conversion &conversion);

  /// One element for each index of `axes` of `like`.
  template <typename T>
  Value createParameter(const Channels &values, ArrayRef<int64_t> axes,
                        Value like) {
    SmallVector<int64_t> shape = pick(getShape(like), axes);
    std::vector<T> elements(ShapedType::getNumElements(shape));
    for (auto [index, element] : llvm::enumerate(elements))
      element = static_cast<T>(values[index]);
    return createConstant(*this, getLoc(), shape, elements, nextName());
  }

private:
  QuantizeOps createParameters(const Conversion &conversion, Value like);
  Value createCodes(ArrayRef<int64_t> shape, ArrayRef<double> codes,
                    unsigned bits);
  /// Upstream takes quadratic time to tell equal resource names apart.
  std::string nextName() { return "imported_" + std::to_string(constants++); }

  unsigned constants = 0;
};

/// Converts a scalar, or each element of a tensor. Integers are signed.
Value createCast(OpBuilder &builder, Value value, Type elementType);
/// The start of the views that end in `value`, and those views from there on.
std::pair<Value, SmallVector<Operation *>> peelViews(Value value);
/// Repeats views on `source`, whose element type may be another.
Value cloneViews(OpBuilder &builder, ArrayRef<Operation *> views, Value source);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_IMPORT_QUANTIZED_CONVERSIONS_H

//===- Encodings.cpp - Per-tensor quantization as kernels see it ----------===//

#include "Schemes/Encodings.h"
#include "Analysis/Constants.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

using qkernel::EncodingAttr;

template <typename OpT>
static EncodingAttr getEncoding(OpT op, unsigned bits, int64_t min, int64_t max,
                                bool divide, Rounding rounding) {
  std::optional<double> scale = readUniform(op.getScale());
  std::optional<double> zeroPoint =
      op.getZeroPoint() ? readUniform(op.getZeroPoint()) : 0.0;
  if (bits > 16 || !scale || !zeroPoint ||
      !isValidScale(static_cast<float>(*scale)) || *zeroPoint < double(min) ||
      *zeroPoint > double(max))
    return nullptr;
  return EncodingAttr::get(
      op.getContext(), Builder(op).getF32FloatAttr(static_cast<float>(*scale)),
      static_cast<int64_t>(*zeroPoint), min, max, bits, divide, rounding);
}

EncodingAttr getEncoding(QuantizeOp op) {
  if (!op)
    return nullptr;
  return getEncoding(op, op.getType().getElementTypeBitWidth(), op.getMin(),
                     op.getMax(), op.getDivide(), op.getRounding());
}

EncodingAttr getEncoding(DequantizeOp op) {
  if (!op)
    return nullptr;
  unsigned bits = op.getInput().getType().getElementTypeBitWidth();
  int64_t min = op.getIsUnsigned() ? 0 : llvm::minIntN(bits);
  return getEncoding(op, bits, min, min + int64_t(llvm::maxUIntN(bits)),
                     /*divide=*/false, Rounding::Even);
}

bool hasSameScale(EncodingAttr a, EncodingAttr b) {
  return a && b && a.getScale() == b.getScale() &&
         a.getZeroPoint() == b.getZeroPoint() && a.getBits() == b.getBits();
}

QuantizeOp getOnlyQuantize(Value value) {
  OpOperand *use = getOnlyUse(value);
  return use && use->getOperandNumber() == 0
             ? dyn_cast<QuantizeOp>(use->getOwner())
             : nullptr;
}

float roundToInteger(float x, Rounding rounding) {
  if (isFixedPoint(rounding))
    return std::floor(x) + float(x - std::floor(x) >= 0.5F);
  return rounding == Rounding::Away ? std::round(x) : std::nearbyint(x);
}

int64_t encode(float x, EncodingAttr encoding) {
  float scale = encoding.getScaleValue();
  float y = encoding.getDivide() ? x / scale : x * (1 / scale);
  y = roundToInteger(y, encoding.getRounding());
  return int64_t(
      std::clamp((std::isnan(y) ? 0 : y) + float(encoding.getZeroPoint()),
                 float(encoding.getMin()), float(encoding.getMax())));
}

Value decodeScalar(ImplicitLocOpBuilder &b, Value code, Value scale,
                   Value zeroPoint, bool isUnsigned) {
  // Widen before subtracting.
  Type wide = code.getType().isInteger(32) ? b.getI64Type() : b.getI32Type();
  code = isUnsigned ? Value(arith::ExtUIOp::create(b, wide, code))
                    : arith::ExtSIOp::create(b, wide, code);
  if (zeroPoint && zeroPoint.getType() != wide)
    zeroPoint = arith::ExtSIOp::create(b, wide, zeroPoint);
  if (zeroPoint)
    code = arith::SubIOp::create(b, code, zeroPoint);
  return arith::MulFOp::create(
      b, arith::SIToFPOp::create(b, b.getF32Type(), code), scale);
}

} // namespace mlir::qgraph

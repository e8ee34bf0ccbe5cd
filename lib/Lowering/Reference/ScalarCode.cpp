//===- ScalarCode.cpp - Rounding to integers, in upstream scalar ops ------===//

#include "Lowering/Reference/ScalarCode.h"
#include "Schemes/Encodings.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tosa/Utils/QuantUtils.h"

namespace mlir::qgraph {

using qkernel::EncodingAttr;

Value createFloat(ImplicitLocOpBuilder &b, float value) {
  return arith::ConstantOp::create(b, b.getF32FloatAttr(value));
}

static Value replaceIf(ImplicitLocOpBuilder &b, arith::CmpFPredicate predicate,
                       Value x, float limit) {
  Value other = createFloat(b, limit);
  return arith::SelectOp::create(
      b, arith::CmpFOp::create(b, predicate, x, other), other, x);
}

Value clampScalar(ImplicitLocOpBuilder &b, Value x, float low, float high) {
  if (low != -INFINITY)
    x = replaceIf(b, arith::CmpFPredicate::OLT, x, low);
  if (high != INFINITY)
    x = replaceIf(b, arith::CmpFPredicate::OGT, x, high);
  return x;
}

static Value roundScalar(ImplicitLocOpBuilder &b, Value x, Rounding rounding) {
  if (rounding == Rounding::Even)
    return math::RoundEvenOp::create(b, x);
  if (rounding == Rounding::Away)
    return math::RoundOp::create(b, x);
  // floor(x + 0.5) would round twice just below a half.
  Value whole = math::FloorOp::create(b, x);
  Value up = arith::CmpFOp::create(b, arith::CmpFPredicate::OGE,
                                   arith::SubFOp::create(b, x, whole),
                                   createFloat(b, 0.5));
  return arith::SelectOp::create(
      b, up, arith::AddFOp::create(b, whole, createFloat(b, 1)), whole);
}

Value encodeScalar(ImplicitLocOpBuilder &b, Value x, Value scale,
                   Value zeroPoint, const RoundingRule &rule) {
  Value y =
      rule.divide
          ? Value(arith::DivFOp::create(b, x, scale))
          : arith::MulFOp::create(
                b, x, b.createOrFold<arith::DivFOp>(createFloat(b, 1), scale));
  y = replaceIf(b, arith::CmpFPredicate::UNO, roundScalar(b, y, rule.rounding),
                0);
  y = arith::AddFOp::create(
      b, y, b.createOrFold<arith::SIToFPOp>(b.getF32Type(), zeroPoint));
  y = clampScalar(b, y, float(rule.min), float(rule.max));
  return arith::TruncIOp::create(b, b.getIntegerType(rule.bits),
                                 arith::FPToSIOp::create(b, b.getI32Type(), y));
}

static Value createZeroPoint(ImplicitLocOpBuilder &b, EncodingAttr encoding) {
  return arith::ConstantIntOp::create(b, encoding.getZeroPoint(), 32);
}

Value encodeScalar(ImplicitLocOpBuilder &b, Value x, EncodingAttr encoding) {
  if (!encoding)
    return x;
  Value scale = createFloat(b, encoding.getScaleValue());
  return encodeScalar(b, x, scale, createZeroPoint(b, encoding),
                      {encoding.getMin(), encoding.getMax(), encoding.getBits(),
                       encoding.getDivide(), encoding.getRounding()});
}

Value decodeScalar(ImplicitLocOpBuilder &b, Value code, EncodingAttr encoding) {
  if (!encoding)
    return code;
  Value scale = createFloat(b, encoding.getScaleValue());
  return decodeScalar(b, code, scale, createZeroPoint(b, encoding),
                      encoding.isUnsigned());
}

Value centerScalar(ImplicitLocOpBuilder &b, Value code, EncodingAttr encoding,
                   Type type) {
  code = encoding.isUnsigned() ? Value(arith::ExtUIOp::create(b, type, code))
                               : arith::ExtSIOp::create(b, type, code);
  return b.createOrFold<arith::SubIOp>(
      code, arith::ConstantIntOp::create(b, type, encoding.getZeroPoint()));
}

FixedPoint::FixedPoint(double factor) {
  // Beyond these bounds, every sum but 0 saturates, or all round to 0.
  tosa::computeMultiplierAndShift(std::clamp(factor, 0x1p-64, 0x1p20),
                                  multiplier, shift, /*scaleWidth=*/32);
}

Value rescaleScalar(ImplicitLocOpBuilder &b, Value sum, Value multiplier,
                    Value shift, EncodingAttr encoding, float low, float high) {
  Type wide = b.getIntegerType(2 * sum.getType().getIntOrFloatBitWidth());
  auto widen = [&](Value x) { return b.createOrFold<arith::ExtSIOp>(wide, x); };
  auto constant = [&](int64_t x) -> Value {
    return arith::ConstantOp::create(
        b, b.getIntegerAttr(wide, APInt(wide.getIntOrFloatBitWidth(), x,
                                        /*isSigned=*/true)));
  };
  sum = widen(sum);
  shift = widen(shift);
  Value half = b.createOrFold<arith::ShLIOp>(
      constant(1), b.createOrFold<arith::SubIOp>(shift, constant(1)));
  if (encoding.getRounding() == Rounding::DoubleShift) {
    using Predicate = arith::CmpIPredicate;
    Value nudge = arith::SelectOp::create(
        b, arith::CmpIOp::create(b, Predicate::sge, sum, constant(0)),
        constant(1 << 30), constant(-(1 << 30)));
    half = b.createOrFold<arith::SelectOp>(
        b.createOrFold<arith::CmpIOp>(Predicate::sgt, shift, constant(31)),
        arith::AddIOp::create(b, half, nudge), half);
  }
  Value y = arith::MulIOp::create(b, sum, widen(multiplier));
  y = arith::ShRSIOp::create(b, arith::AddIOp::create(b, y, half), shift);
  y = b.createOrFold<arith::AddIOp>(y, constant(encoding.getZeroPoint()));
  y = arith::MaxSIOp::create(b, y, constant(Grid::get(encoding).quantize(low)));
  y = arith::MinSIOp::create(b, y,
                             constant(Grid::get(encoding).quantize(high)));
  return arith::TruncIOp::create(b, b.getIntegerType(encoding.getBits()), y);
}

} // namespace mlir::qgraph

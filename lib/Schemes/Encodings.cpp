//===- Encodings.cpp - Per-tensor quantization as kernels see it ----------===//

#include "Schemes/Encodings.h"
#include "Analysis/Constants.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

using qkernel::EncodingAttr;

template <typename OpT>
static EncodingAttr readEncoding(OpT op) {
  if (!op)
    return nullptr;
  NumberFormat format = NumberFormat::get(op);
  std::optional<double> scale = readUniform(op.getScale());
  std::optional<double> zeroPoint =
      op.getZeroPoint() ? readUniform(op.getZeroPoint()) : 0.0;
  if (format.bits > 16 || !scale || !zeroPoint ||
      !isValidScale(float(*scale)) || *zeroPoint < double(format.min) ||
      *zeroPoint > double(format.max))
    return nullptr;
  return EncodingAttr::get(op.getContext(),
                           Builder(op).getF32FloatAttr(float(*scale)),
                           int64_t(*zeroPoint), format.min, format.max,
                           format.bits, format.divide, format.rounding);
}

EncodingAttr getEncoding(QuantizeOp op) { return readEncoding(op); }
EncodingAttr getEncoding(DequantizeOp op) { return readEncoding(op); }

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

QuantizeOps createQuantizeOps(OpBuilder &builder, Location loc,
                              const Grid &grid) {
  return {grid.format,
          createConstant(builder, loc, {}, std::vector{grid.scale}, ""),
          createConstant(builder, loc, {}, std::vector{int32_t(grid.zeroPoint)},
                         "")};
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

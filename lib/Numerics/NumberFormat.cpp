//===- NumberFormat.cpp - How codes stand for real numbers ----------------===//

#include "Numerics/NumberFormat.h"
#include "Runtime/Common/Floats.h"

namespace mlir::qgraph {

NumberFormat NumberFormat::forStorage(unsigned bits, bool isUnsigned) {
  int64_t min = isUnsigned ? 0 : llvm::minIntN(bits);
  return {bits, min, min + int64_t(llvm::maxUIntN(bits))};
}

NumberFormat NumberFormat::get(SpecAttr spec) {
  NumberFormat format{spec.getStorage().getWidth(), spec.getMin(),
                      spec.getMax(), spec.getStorage().isUnsigned()};
  format.symmetric = spec.getSymmetric();
  format.rounding = spec.getRounding();
  if (spec.getPowerOfTwo())
    format.scaleType = ScaleType::PowerOfTwo;
  // A group of zeros must not keep the other scales of its matrix out of f16.
  if (spec.getGranularity() == Granularity::Group)
    format.scaleOfZeros = 1;
  return format;
}

NumberFormat NumberFormat::get(FixedSpecAttr spec) {
  return {spec.getStorage().getWidth(), spec.getMin(), spec.getMax(),
          spec.getStorage().isUnsigned()};
}

template <typename QuantizeLike>
static NumberFormat readFormat(QuantizeLike source, unsigned bits) {
  NumberFormat format{bits, source.getMin(), source.getMax()};
  format.divide = source.getDivide();
  format.rounding = source.getRounding();
  return format;
}

NumberFormat NumberFormat::get(QuantizeOp op) {
  return readFormat(op, op.getType().getElementTypeBitWidth());
}

NumberFormat NumberFormat::get(qkernel::EncodingAttr encoding) {
  return readFormat(encoding, encoding.getBits());
}

NumberFormat NumberFormat::get(DequantizeOp op) {
  return forStorage(op.getInput().getType().getElementTypeBitWidth(),
                    op.getIsUnsigned());
}

double NumberFormat::roundScaleUp(double scale) const {
  if (scaleType == ScaleType::F32 || !std::isfinite(scale))
    return scale;
  if (scaleType == ScaleType::F16) {
    uint16_t nearest = qrt::halfOfDouble(scale);
    return qrt::floatOfHalf(nearest + (qrt::floatOfHalf(nearest) < scale));
  }
  double below = std::ldexp(1.0, std::ilogb(scale));
  return below == scale ? scale : 2 * below;
}

bool NumberFormat::holdsScale(float scale) const {
  // The least of these is a subnormal f16 of five bits.
  if (scaleType == ScaleType::F16)
    return scale >= 0x1p-20F && scale <= 65504;
  return isValidScale(scale);
}

} // namespace mlir::qgraph

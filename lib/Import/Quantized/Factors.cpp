//===- Factors.cpp - The operands of an integer product -------------------===//

#include "Import/Quantized/Factors.h"
#include "Analysis/Layout.h"
#include "Analysis/Queries.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::qgraph {

/// The q of `q + 128 mod 256`, or null. The quantized ops of linalg are signed,
/// so this is how front ends hand them unsigned codes.
static Value getBeforeSignFlip(Value codes) {
  linalg::LinalgOp op = asElementwise(codes.getDefiningOp());
  if (!op || op.getNumDpsInputs() != 1 ||
      !isPointwise(op, op.getDpsInputOperand(0)))
    return nullptr;
  Operation *flip = getYielded(op).getDefiningOp();
  if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::XOrIOp>(flip) ||
      flip->getOperand(0) != op.getBlock()->getArgument(0) ||
      readUniform(flip->getOperand(1)) != -128.0)
    return nullptr;
  return op.getDpsInputs().front();
}

/// The one scale with which the model quantized `codes`.
static std::optional<float> findQuantizeScale(Value codes) {
  for (unsigned hop = 0; hop < kMaxHops; ++hop) {
    Operation *op = codes.getDefiningOp();
    if (OpOperand *source = getViewedOperand(op)) {
      codes = source->get();
    } else if (auto pad = dyn_cast_or_null<tensor::PadOp>(op)) {
      codes = pad.getSource();
    } else if (Value original = getBeforeSignFlip(codes)) {
      codes = original;
    } else {
      auto quantize = dyn_cast_or_null<QuantizeOp>(op);
      return quantize ? readUniform(quantize.getScale()) : std::nullopt;
    }
  }
  return std::nullopt;
}

void splitScale(const Channels &total, Value inputCodes, Value weightCodes,
                Conversion &input, Conversion &weight) {
  std::optional<float> weightScale = findQuantizeScale(weightCodes);
  float scale = findQuantizeScale(inputCodes)
                    .value_or(weightScale ? float(total[0]) / *weightScale : 1);
  input.scale = scale;
  weight.scale = total;
  for (double &value : weight.scale.values) {
    auto fits = [&](float other) { return scale * other == value; };
    if (weightScale && std::abs(scale * *weightScale / value - 1) <= 0x1p-23)
      value = *weightScale;
    else
      value = findScaleNear(value / scale, fits).value_or(float(value / scale));
  }
  if (!input.isValid() || !weight.isValid()) {
    input.scale = 1;
    weight.scale = total;
  }
}

Value dequantizeFactor(ConversionBuilder &builder, Value codes,
                       Conversion conversion) {
  auto [root, views] = peelViews(codes);
  if (Value original = getBeforeSignFlip(root)) {
    codes = cloneViews(builder, views, original);
    conversion.shiftCodes(conversion.isUnsigned() ? -128 : 128);
  }
  return builder.dequantize(codes, conversion);
}

Value dequantizeImage(ConversionBuilder &builder, Value codes,
                      const Conversion &conversion) {
  if (auto expand = codes.getDefiningOp<tensor::ExpandShapeOp>())
    return cloneViews(builder, expand.getOperation(),
                      dequantizeImage(builder, expand.getSrc(), conversion));
  auto transpose = codes.getDefiningOp<linalg::TransposeOp>();
  auto pad = (transpose ? Value(transpose.getInput()) : codes)
                 .getDefiningOp<tensor::PadOp>();
  std::optional<double> filler = getPaddingValue(pad);
  // Padding with the zero point is padding with 0 in f32. The filler is read as
  // signed even if the codes are not, so the two are compared modulo 256.
  if (!filler || std::fmod(*filler - conversion.zeroPoint[0], 256) != 0)
    return dequantizeFactor(builder, codes, conversion);

  Value source = pad.getSource();
  SmallVector<OpFoldResult> low = pad.getMixedLowPad();
  SmallVector<OpFoldResult> high = pad.getMixedHighPad();
  if (transpose) {
    source = createTranspose(builder, source, transpose.getPermutation());
    applyPermutationToVector(low, transpose.getPermutation());
    applyPermutationToVector(high, transpose.getPermutation());
  }
  Value values = dequantizeFactor(builder, source, conversion);
  Value zero = arith::ConstantOp::create(builder, builder.getF32FloatAttr(0));
  return tensor::PadOp::create(builder,
                               Type(getTensorType(codes).clone(zero.getType())),
                               values, low, high, zero);
}

} // namespace mlir::qgraph

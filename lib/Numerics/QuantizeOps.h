//===- QuantizeOps.h - Q/DQ ops for a number format -------------*- C++ -*-===//

#ifndef QGRAPH_LIB_NUMERICS_QUANTIZEOPS_H
#define QGRAPH_LIB_NUMERICS_QUANTIZEOPS_H

#include "Numerics/NumberFormat.h"

namespace mlir::qgraph {

/// Builds the ops that convert between floats and the codes of one format.
struct QuantizeOps {
  NumberFormat format;
  /// The zero point may be null.
  Value scale = nullptr, zeroPoint = nullptr;
  SmallVector<int64_t> axes = {};
  StringAttr layer = nullptr;

  Value quantize(OpBuilder &builder, Location loc, Value input) const {
    Type codes =
        getTensorType(input).clone(builder.getIntegerType(format.bits));
    return QuantizeOp::create(builder, loc, codes, input, scale, zeroPoint,
                              format.min, format.max, axes, format.divide,
                              format.rounding, layer);
  }
  Value dequantize(OpBuilder &builder, Location loc, Value codes) const {
    return DequantizeOp::create(
        builder, loc, getTensorType(codes).clone(builder.getF32Type()), codes,
        scale, zeroPoint, axes, format.isUnsigned(), layer);
  }
  /// Rounds `input`. Without a scale, it finds one at run time.
  Value round(OpBuilder &builder, Location loc, Value input) {
    if (!scale) {
      RankedTensorType type = getTensorType(input);
      auto sizes = llvm::map_to_vector(
          axes, [&](int64_t axis) { return type.getDimSize(axis); });
      scale = DynamicScaleOp::create(builder, loc, type.clone(sizes), input,
                                     APFloat(format.getDynamicDivisor()), axes);
    }
    return dequantize(builder, loc, quantize(builder, loc, input));
  }
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_NUMERICS_QUANTIZEOPS_H

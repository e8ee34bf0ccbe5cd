//===- RowScaledMatmul.cpp - A matmul with a scale for each left row ------===//
//
// (scale[m] * codes[m, :]) . rhs = scale[m] * (codes[m, :] . rhs)
//
//===----------------------------------------------------------------------===//

#include "Analysis/Builders.h"
#include "Dialect/Common.h"
#include "Schemes/KernelBuilder.h"

namespace mlir::qgraph {

/// Where each element of the result finds its scale. Null if the scale varies
/// along the sum.
static AffineMap mapResultToScales(const Layer &layer, DequantizeOp lhs) {
  MLIRContext *context = lhs.getContext();
  const Layout &layout = layer.operands.front().layout;
  SmallVector indices(getShape(lhs).size(), getAffineConstantExpr(0, context));
  for (size_t group : {0, 1})
    for (auto [axis, resultAxis] :
         llvm::zip_equal(layout[group], layer.resultLayout[group]))
      indices[axis] = getAffineDimExpr(resultAxis, context);
  SmallVector<AffineExpr> chosen;
  for (int64_t axis : lhs.getAxes()) {
    if (llvm::is_contained(layout.back(), axis))
      return {};
    chosen.push_back(indices[axis]);
  }
  return AffineMap::get(getShape(layer.result).size(), 0, chosen, context);
}

Value buildRowScaledMatmul(OpBuilder &builder, const Layer &layer) {
  auto lhs = layer.operands[0].get().getDefiningOp<DequantizeOp>();
  std::optional<KernelInput> rhs = getStaticInput(layer.operands[1].get());
  if (!lhs || !rhs || lhs.getZeroPoint() || rhs->encoding.getBits() != 8 ||
      !lhs.getInput().getType().getElementType().isInteger(8))
    return nullptr;
  AffineMap toScales = mapResultToScales(layer, lhs);
  if (!toScales)
    return nullptr;
  int64_t min = lhs.getIsUnsigned() ? 0 : INT8_MIN;
  auto unscaled = qkernel::EncodingAttr::get(
      builder.getContext(), builder.getF32FloatAttr(1), /*zero_point=*/0, min,
      min + UINT8_MAX, /*bits=*/8, /*divide=*/false, Rounding::Even);
  Value sums = buildMatmul(builder, layer, {lhs.getInput(), unscaled}, *rhs);

  ImplicitLocOpBuilder b(builder.getUnknownLoc(), builder);
  AffineMap identity = b.getMultiDimIdentityMap(toScales.getNumDims());
  return createMap(b, tensor::getMixedSizes(b, sums.getLoc(), sums),
                   b.getF32Type(), {sums, lhs.getScale()}, {identity, toScales},
                   [](ImplicitLocOpBuilder &body, ValueRange x) {
                     return arith::MulFOp::create(body, x[0], x[1]);
                   });
}

} // namespace mlir::qgraph

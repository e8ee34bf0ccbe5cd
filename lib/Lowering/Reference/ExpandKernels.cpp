//===- ExpandKernels.cpp - Epilogues, pools and tables in linalg ----------===//

#include "Lowering/Reference/ExpandKernels.h"
#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "Lowering/Reference/ElementMap.h"
#include "Lowering/Reference/ScalarCode.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::qgraph {

using qkernel::EncodingAttr;

SmallVector<OpFoldResult> getResultSizes(OpBuilder &b, Operation *kernel) {
  ReifiedRankedShapedTypeDims shapes;
  (void)reifyResultShapes(b, kernel, shapes);
  return shapes.front();
}

Value padImage(ImplicitLocOpBuilder &b, Value image, ArrayRef<int64_t> padding,
               TypedAttr value) {
  if (llvm::all_of(padding, [](int64_t amount) { return amount == 0; }))
    return image;
  auto amounts = [&](size_t first) {
    return getAsIndexOpFoldResult(b.getContext(),
                                  {0, padding[first], padding[first + 1], 0});
  };
  return tensor::PadOp::create(b, Type(), image, amounts(0), amounts(2),
                               Value(arith::ConstantOp::create(b, value)));
}

/// One value for all channels, or one for each.
template <typename T>
static size_t addParameter(ElementMap &map, ImplicitLocOpBuilder &b,
                           Operation *kernel, const std::vector<T> &values,
                           StringRef role) {
  SmallVector<int64_t> shape, axes;
  if (values.size() != 1) {
    shape = {int64_t(values.size())};
    axes = {getTensorType(kernel->getResult(0)).getRank() - 1};
  }
  StringRef layer = kernel->getAttrOfType<StringAttr>("layer");
  return map.add(createConstant(b, b.getLoc(), shape, values, layer + role),
                 axes);
}

static Value expandFixedPointEpilogue(ImplicitLocOpBuilder &b,
                                      Operation *kernel, const Sums &sums,
                                      EncodingAttr output,
                                      std::array<float, 2> clamp) {
  std::vector<int32_t> multipliers, shifts;
  for (float scale : sums.scales) {
    FixedPoint factor(sums.factor * scale / sums.divisor /
                      output.getScaleValue());
    multipliers.push_back(factor.multiplier);
    shifts.push_back(factor.shift);
  }
  ElementMap map(b, sums.values);
  addParameter(map, b, kernel, multipliers, ".multipliers");
  addParameter(map, b, kernel, shifts, ".shifts");
  return map.build(
      b.getIntegerType(output.getBits()), [&](auto &b, ValueRange x) {
        return rescaleScalar(b, x[0], x[1], x[2], output, clamp[0], clamp[1]);
      });
}

/// A back end may contract a product into the sum that reads it. Written as
/// fma(a, b, -0), it has the same value and keeps its own rounding.
static Value keepProductsRounded(Value result) {
  result.getDefiningOp()->walk([](arith::MulFOp product) {
    if (llvm::none_of(product->getUsers(), llvm::IsaPred<arith::AddFOp>))
      return;
    ImplicitLocOpBuilder b(product.getLoc(), product);
    product.replaceAllUsesWith(Value(math::FmaOp::create(
        b, product.getLhs(), product.getRhs(), createFloat(b, -0.0F))));
    product.erase();
  });
  return result;
}

Value expandEpilogue(ImplicitLocOpBuilder &b, Operation *kernel,
                     const Sums &sums) {
  auto epilogue = dyn_cast<qkernel::EpilogueOpInterface>(kernel);
  auto output = kernel->getAttrOfType<EncodingAttr>("output_encoding");
  std::array<float, 2> clamp = {-INFINITY, INFINITY};
  if (epilogue && epilogue.getClampAttr())
    llvm::copy(epilogue.getClampAttr().asArrayRef(), clamp.begin());
  if (output && output.isFixedPoint())
    return expandFixedPointEpilogue(b, kernel, sums, output, clamp);

  // A product of two floats is exact in a double, so each cast is one rounding.
  std::vector<float> factors;
  for (float scale : sums.scales)
    factors.push_back(float(sums.factor * scale) / sums.divisor);
  bool isInteger = getElementTypeOrSelf(sums.values).isInteger();
  Value residual = epilogue ? epilogue.getResidual() : nullptr;
  int64_t last = getTensorType(sums.values).getRank() - 1;

  ElementMap map(b, sums.values);
  size_t factor =
      isInteger ? addParameter(map, b, kernel, factors, ".factors") : 0;
  size_t row = map.add(sums.rowScales, llvm::to_vector(llvm::seq(last)));
  size_t bias = map.add(sums.bias, last);
  size_t addend = map.add(residual);
  Value result = map.build(
      getElementTypeOrSelf(kernel->getResult(0)), [&](auto &b, ValueRange x) {
        Value y = x[0];
        if (isInteger)
          y = arith::MulFOp::create(
              b, Value(arith::SIToFPOp::create(b, b.getF32Type(), y)),
              sums.rowScales ? arith::MulFOp::create(b, x[row], x[factor])
                             : x[factor]);
        else if (sums.rowScales)
          y = arith::MulFOp::create(b, y, x[row]);
        else if (sums.divisor != 1)
          y = arith::DivFOp::create(b, y, createFloat(b, sums.divisor));
        if (sums.bias)
          y = arith::AddFOp::create(b, y, x[bias]);
        if (residual)
          y = arith::AddFOp::create(
              b, y,
              decodeScalar(b, x[addend], epilogue.getResidualEncodingAttr()));
        return encodeScalar(b, clampScalar(b, y, clamp[0], clamp[1]), output);
      });
  return keepProductsRounded(result);
}

/// Pads with `neutral`, and starts from it.
template <typename PoolOp, typename OpT>
static Value pool(ImplicitLocOpBuilder &b, OpT op, Value image,
                  TypedAttr neutral) {
  SmallVector<int64_t> padding(op.getPadding()), dilations(op.getDilations());
  SmallVector<OpFoldResult> window =
      getAsIndexOpFoldResult(b.getContext(), op.getKernel());
  for (int i : {0, 1}) {
    if (op.getKernel()[i] == 0) {
      window[i] = tensor::getMixedSize(b, b.getLoc(), image, i + 1);
      padding[i] = padding[i + 2] = 0;
      dilations[i] = 1;
    }
  }
  Value start = createFill(b, getResultSizes(b, op), neutral);
  image = padImage(b, image, padding, neutral);
  return PoolOp::create(b, start.getType(),
                        ValueRange{image, tensor::EmptyOp::create(
                                              b, window, neutral.getType())},
                        start, b.getI64VectorAttr(op.getStrides()),
                        b.getI64VectorAttr(dilations))
      .getResult(0);
}

Value expand(ImplicitLocOpBuilder &b, qkernel::MaxPool2DOp op) {
  EncodingAttr encoding = op.getInputEncodingAttr();
  Type type = op.getType().getElementType();
  if (encoding && encoding.isUnsigned())
    return pool<linalg::PoolingNhwcMaxUnsignedOp>(b, op, op.getInput(),
                                                  b.getZeroAttr(type));
  return pool<linalg::PoolingNhwcMaxOp>(
      b, op, op.getInput(),
      encoding
          ? TypedAttr(b.getIntegerAttr(type, llvm::minIntN(encoding.getBits())))
          : b.getF32FloatAttr(-INFINITY));
}

Value expand(ImplicitLocOpBuilder &b, qkernel::AvgPool2DOp op) {
  Sums sums;
  sums.divisor = op.getDivisor().convertToFloat();
  Value image = op.getInput();
  if (EncodingAttr encoding = op.getInputEncodingAttr()) {
    double bound = std::ldexp(1, int(encoding.getBits()));
    for (int i : {0, 1}) {
      int64_t size =
          op.getKernel()[i] ? op.getKernel()[i] : getShape(image)[i + 1];
      bound *= ShapedType::isDynamic(size) ? INFINITY : double(size);
    }
    Type type = b.getIntegerType(bound <= INT32_MAX ? 32 : 64);
    image = ElementMap(b, image).build(type, [&](auto &b, ValueRange x) {
      return centerScalar(b, x[0], encoding, type);
    });
    sums.factor = encoding.getScaleValue();
  }
  sums.values = pool<linalg::PoolingNhwcSumOp>(
      b, op, image, b.getZeroAttr(getElementTypeOrSelf(image)));
  return expandEpilogue(b, op, sums);
}

Value expand(ImplicitLocOpBuilder &b, qkernel::LookupOp op) {
  return ElementMap(b, op.getInput())
      .build(b.getI8Type(), [&](auto &b, ValueRange x) {
        Value index = arith::IndexCastUIOp::create(b, b.getIndexType(), x[0]);
        return tensor::ExtractOp::create(b, op.getTable(), index);
      });
}

SmallVector<Value> expand(ImplicitLocOpBuilder &b, qkernel::QuantizeRowsOp op) {
  auto rows = llvm::to_vector(llvm::seq(op.getScales().getType().getRank()));
  Value scales = DynamicScaleOp::create(b, op.getScales().getType(),
                                        op.getInput(), APFloat(127.0F), rows);
  Value codes =
      QuantizeOp::create(b, getTensorType(op.getInput()).clone(b.getI8Type()),
                         op.getInput(), scales,
                         /*zero_point=*/nullptr, -127, 127, rows,
                         /*divide=*/false, Rounding::Even, /*layer=*/nullptr);
  return {codes, scales};
}

} // namespace mlir::qgraph

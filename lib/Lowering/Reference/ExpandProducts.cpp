//===- ExpandProducts.cpp - Products as structured linalg ops -------------===//
//
// sum((x - z) * w) = sum(x * w) - z * sum(w). The second term is a constant, so
// a layer with weights is a plain product of signed integers.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Lowering/Reference/ElementMap.h"
#include "Lowering/Reference/ExpandKernels.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace mlir::qgraph {

using qkernel::EncodingAttr;

namespace {
/// Floats, or signed integers.
struct Operand {
  Value data;
  int64_t zeroPoint = 0;
  /// The largest |x - zeroPoint|.
  int64_t magnitude = 0;
};
} // namespace

/// Flipping the top bit maps unsigned integers onto signed ones.
static Operand toSigned(ImplicitLocOpBuilder &b, Value data,
                        EncodingAttr encoding) {
  auto type = dyn_cast<IntegerType>(getElementTypeOrSelf(data));
  if (!type)
    return {data};
  int64_t lowest = llvm::minIntN(type.getWidth());
  int64_t zeroPoint = encoding ? encoding.getZeroPoint() : 0;
  if (encoding && encoding.isUnsigned()) {
    zeroPoint += lowest;
    data = ElementMap(b, data).build(type, [&](auto &b, ValueRange x) {
      return arith::XOrIOp::create(
          b, x[0], arith::ConstantIntOp::create(b, type, lowest));
    });
  }
  return {data, zeroPoint,
          std::max(zeroPoint - lowest, -lowest - 1 - zeroPoint)};
}

/// The weight with its axes in `order`, as a constant of `shape`.
template <typename OpT>
static Value createWeight(ImplicitLocOpBuilder &b, OpT op,
                          const StridedConstant &weight,
                          ArrayRef<int64_t> order, ArrayRef<int64_t> shape) {
  auto create = [&](const auto &values) {
    return createConstant(b, b.getLoc(), shape, values,
                          op.getLayer() + ".weights");
  };
  Type type = getElementTypeOrSelf(op.getWeight());
  if (type.isF32())
    return create(weight.gather<float>(order));
  return type.isInteger(8) ? create(weight.gather<int8_t>(order))
                           : create(weight.gather<int16_t>(order));
}

/// Starts each channel at bias - zeroPoint * sum(w). That is in i32 if no total
/// can exceed it, since sums that wrap on the way still end right.
template <typename OpT>
static Value createStart(ImplicitLocOpBuilder &b, OpT op,
                         const StridedConstant &weight, const Operand &input) {
  Value zeros = createZeroFill(b, getResultSizes(b, op), b.getF32Type());
  if (getElementTypeOrSelf(op.getWeight()).isF32())
    return zeros;
  int64_t channels = weight.shape.front();
  std::vector<int64_t> starts(channels);
  if (op.getBias() && getElementTypeOrSelf(op.getBias()).isInteger())
    starts = requireConstant(op.getBias()).template gatherAll<int64_t>();
  std::vector<int16_t> codes = weight.gatherAll<int16_t>();
  bool fitsInt32 = true;
  for (auto [channel, start] : llvm::enumerate(starts)) {
    size_t depth = codes.size() / channels;
    int64_t bound = std::abs(start);
    for (int64_t code : ArrayRef(codes).slice(channel * depth, depth)) {
      start -= input.zeroPoint * code;
      bound += input.magnitude * std::abs(code);
    }
    fitsInt32 &= bound <= INT32_MAX;
  }
  auto create = [&](const auto &values) {
    return createConstant(b, b.getLoc(), channels, values,
                          op.getLayer() + ".start");
  };
  Value start = fitsInt32
                    ? create(std::vector<int32_t>(starts.begin(), starts.end()))
                    : create(starts);
  return createBroadcastLike(b, start, getTensorType(zeros).getRank() - 1,
                             zeros);
}

template <typename OpT>
static Sums describeSums(OpT op, Value values) {
  Sums sums;
  sums.values = values;
  if (EncodingAttr encoding = op.getInputEncodingAttr())
    sums.factor = encoding.getScaleValue();
  if (op.getWeightScales())
    sums.scales =
        requireConstant(op.getWeightScales()).template gatherAll<float>();
  if (op.getBias() && getElementTypeOrSelf(op.getBias()).isF32())
    sums.bias = op.getBias();
  return sums;
}

/// start[..., N] + rows[..., K] * columns[K, N].
static Value multiplyRows(ImplicitLocOpBuilder &b, Value rows, Value columns,
                          Value start) {
  int64_t last = getTensorType(start).getRank() - 1;
  // Upstream cannot lower a reshape that splits an axis into two dynamic ones.
  if (getTensorType(start).getNumDynamicDims() > 1) {
    AffineMap loops = b.getMultiDimIdentityMap(last + 2);
    auto n = unsigned(last), k = n + 1;
    ArrayAttr maps = b.getAffineMapArrayAttr(
        {loops.dropResult(n), loops.getSubMap({k, n}), loops.dropResult(k)});
    return linalg::ContractOp::create(b, start.getType(),
                                      ValueRange{rows, columns}, start, maps)
        .getResult(0);
  }
  Layout matrix = {llvm::to_vector<2>(llvm::seq(last)), {last}};
  rows = toCanonical(b, rows, matrix);
  Value values = linalg::MatmulOp::create(b, ValueRange{rows, columns},
                                          toCanonical(b, start, matrix))
                     .getResult(0);
  return fromCanonical(b, values, matrix, getShape(start));
}

static Value multiplyPacked(ImplicitLocOpBuilder &b, qkernel::LinearOp op,
                            ReconstructOp weight) {
  Value start = createZeroFill(b, getResultSizes(b, op), b.getF32Type());
  if (op.getRowScales())
    return sumByGroup(b, op.getInput(), weight, start);
  return multiplyRows(b, op.getInput(), createTranspose(b, weight, {1, 0}),
                      start);
}

static Value multiplyDense(ImplicitLocOpBuilder &b, qkernel::LinearOp op) {
  StridedConstant weight = requireConstant(op.getWeight());
  Operand input = toSigned(b, op.getInput(), op.getInputEncodingAttr());
  Value start = createStart(b, op, weight, input);
  Value columns =
      createWeight(b, op, weight, {1, 0}, {weight.shape[1], weight.shape[0]});
  return multiplyRows(b, input.data, columns, start);
}

Value expand(ImplicitLocOpBuilder &b, qkernel::LinearOp op) {
  auto packed = op.getWeight().getDefiningOp<ReconstructOp>();
  Sums sums = describeSums(op, packed ? multiplyPacked(b, op, packed)
                                      : multiplyDense(b, op));
  sums.rowScales = op.getRowScales();
  return expandEpilogue(b, op, sums);
}

/// Computes every expert, and keeps the results of the chosen one.
Value expand(ImplicitLocOpBuilder &b, qkernel::MoeOp op) {
  SmallVector<int64_t> shape(getShape(op.getInput()));
  size_t last = shape.size() - 1;
  SmallVector<Value> parts;

  for (Value weight : op.getWeights()) {
    shape.back() = getShape(weight)[0];
    auto linear = qkernel::LinearOp::create(
        b, op.getType().clone(shape), op.getLayer(), op.getInput(),
        op.getInputEncodingAttr(), weight, op.getWeightScales(),
        /*bias=*/nullptr, op.getRowScales(), /*residual=*/nullptr, nullptr,
        nullptr, nullptr);
    parts.push_back(expand(b, linear));
    linear.erase();
  }
  Value all = b.createOrFold<tensor::ConcatOp>(last, parts);
  ElementMap map(b, createZeroFill(b, getResultSizes(b, op), b.getF32Type()));
  map.add(op.getChoices(), llvm::to_vector(llvm::seq<int64_t>(last)));
  return map.build(b.getF32Type(), [&](auto &b, ValueRange x) {
    SmallVector<Value> at = createLoopIndices(b, last + 1);
    Value first = arith::ConstantIntOp::create(b, 0, 64);
    Value expert = arith::IndexCastOp::create(
        b, b.getIndexType(), arith::MaxSIOp::create(b, x[1], first));
    Value channels = arith::ConstantIndexOp::create(b, getShape(op).back());
    at.back() = arith::AddIOp::create(
        b, at.back(), arith::MulIOp::create(b, expert, channels));
    return arith::SelectOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::sge, x[1], first),
        tensor::ExtractOp::create(b, all, at), x[0]);
  });
}

template <typename ConvOp>
static Value convolve(ImplicitLocOpBuilder &b, qkernel::Conv2DOp op,
                      Value image, Value weight, Value start) {
  return ConvOp::create(b, start.getType(), ValueRange{image, weight}, start,
                        b.getI64VectorAttr(op.getStrides()),
                        b.getI64VectorAttr(op.getDilations()))
      .getResult(0);
}

Value expand(ImplicitLocOpBuilder &b, qkernel::Conv2DOp op) {
  StridedConstant weight = requireConstant(op.getWeight());
  Operand input = toSigned(b, op.getInput(), op.getInputEncodingAttr());
  Type type = getElementTypeOrSelf(input.data);
  Value image = padImage(
      b, input.data, op.getPadding(),
      type.isF32() ? b.getZeroAttr(type)
                   : TypedAttr(b.getIntegerAttr(type, input.zeroPoint)));
  Value values = createStart(b, op, weight, input);
  auto groups = static_cast<int64_t>(op.getGroups());
  int64_t outputs = weight.shape[0], height = weight.shape[1],
          width = weight.shape[2], depth = weight.shape[3];
  if (groups == 1) {
    values = convolve<linalg::Conv2DNhwcHwcfOp>(
        b, op, image,
        createWeight(b, op, weight, {1, 2, 3, 0},
                     {height, width, depth, outputs}),
        values);
  } else if (depth == 1 && outputs == groups) {
    values = convolve<linalg::DepthwiseConv2DNhwcHwcOp>(
        b, op, image,
        createWeight(b, op, weight, {1, 2, 0}, {height, width, outputs}),
        values);
  } else {
    Layout grouped = {{0}, {1}, {2}, {3, 4}};
    auto split = [&](Value value) {
      ArrayRef<int64_t> shape = getShape(value);
      return fromCanonical(
          b, value, grouped,
          {shape[0], shape[1], shape[2], groups, shape[3] / groups});
    };
    image = split(image);
    Value kernel =
        createWeight(b, op, weight, {0, 1, 2, 3},
                     {groups, outputs / groups, height, width, depth});
    values = toCanonical(b,
                         convolve<linalg::Conv2DNhwgcGfhwcOp>(
                             b, op, image, kernel, split(values)),
                         grouped);
  }
  return expandEpilogue(b, op, describeSums(op, values));
}

/// i32 if no sum can exceed it. With 8 bits, a dynamic depth is assumed to fit,
/// and asserted to.
static Type chooseSumType(ImplicitLocOpBuilder &b, qkernel::MatmulOp op,
                          int64_t largestTerm) {
  int64_t limit = INT32_MAX / largestTerm;
  int64_t depth = std::max(getShape(op.getLhs())[2], getShape(op.getRhs())[1]);
  if (ShapedType::isStatic(depth))
    return b.getIntegerType(depth <= limit ? 32 : 64);
  if (op.getLhsEncodingAttr().getBits() != 8 ||
      op.getRhsEncodingAttr().getBits() != 8)
    return b.getI64Type();
  Value size = tensor::DimOp::create(b, op.getLhs(), 2);
  cf::AssertOp::create(
      b,
      arith::CmpIOp::create(b, arith::CmpIPredicate::sle, size,
                            arith::ConstantIndexOp::create(b, limit)),
      ("the depth of '" + op.getLayer() + "' must be at most " + Twine(limit))
          .str());
  return b.getI32Type();
}

Value expand(ImplicitLocOpBuilder &b, qkernel::MatmulOp op) {
  Operand lhs = toSigned(b, op.getLhs(), op.getLhsEncodingAttr());
  Operand rhs = toSigned(b, op.getRhs(), op.getRhsEncodingAttr());
  Sums sums;
  Type type = b.getF32Type();
  if (op.getLhsEncodingAttr()) {
    type = chooseSumType(b, op, lhs.magnitude * rhs.magnitude);
    sums.factor = double(op.getLhsEncodingAttr().getScaleValue()) *
                  op.getRhsEncodingAttr().getScaleValue();
  }
  Value start = createZeroFill(b, getResultSizes(b, op), type);
  if (lhs.zeroPoint == 0 && rhs.zeroPoint == 0) {
    sums.values =
        linalg::BatchMatmulOp::create(b, ValueRange{lhs.data, rhs.data}, start)
            .getResult(0);
  } else {
    Value zeroPoints[] = {arith::ConstantIntOp::create(b, type, lhs.zeroPoint),
                          arith::ConstantIntOp::create(b, type, rhs.zeroPoint)};
    sums.values =
        linalg::QuantizedBatchMatmulOp::create(
            b, start.getType(),
            ValueRange{lhs.data, rhs.data, zeroPoints[0], zeroPoints[1]}, start)
            .getResult(0);
  }
  return expandEpilogue(b, op, sums);
}

} // namespace mlir::qgraph

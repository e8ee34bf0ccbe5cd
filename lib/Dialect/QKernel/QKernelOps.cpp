//===- QKernelOps.cpp - Verifiers and shapes of the qkernel ops -----------===//

#include "Dialect/Common.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "qgraph/Dialect/QKernel.h"

using namespace mlir;
using namespace mlir::qkernel;
using qgraph::expectShape, qgraph::getShape, qgraph::getTensorType;

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

static bool isInteger(Value tensor) {
  return tensor && isa<IntegerType>(getElementTypeOrSelf(tensor));
}

static LogicalResult expectEncoding(Operation *op, Value tensor, StringRef role,
                                    EncodingAttr encoding) {
  if (isInteger(tensor) != bool(encoding))
    return op->emitOpError()
           << "expected " << role << "_encoding exactly when the " << role
           << " holds integers";
  if (encoding && !getElementTypeOrSelf(tensor).isInteger(encoding.getBits()))
    return op->emitOpError() << "expected the " << role << " to have the "
                             << encoding.getBits() << " bits of its encoding";
  return success();
}

bool qkernel::endsInIntegerSum(Operation *kernel) {
  auto epilogue = dyn_cast<EpilogueOpInterface>(kernel);
  Value bias;
  if (auto linear = dyn_cast<LinearOp>(kernel)) {
    if (linear.getRowScales())
      return false;
    bias = linear.getBias();
  } else if (auto conv = dyn_cast<Conv2DOp>(kernel)) {
    bias = conv.getBias();
  }
  return isInteger(kernel->getOperand(0)) && (!bias || isInteger(bias)) &&
         (!epilogue || !epilogue.getResidual());
}

static LogicalResult verifyRounding(Operation *op, EncodingAttr output) {
  if (output && output.isFixedPoint() && !endsInIntegerSum(op))
    return op->emitOpError(
        "expected rounding by a shift only on integer inputs, without a "
        "residual, an f32 bias or row scales");
  return success();
}

static LogicalResult verifyEpilogue(EpilogueOpInterface op,
                                    ArrayRef<int64_t> shape) {
  DenseF32ArrayAttr clamp = op.getClampAttr();
  if (clamp && (clamp.size() != 2 || !(clamp[0] <= clamp[1])))
    return op.emitOpError("expected clamp to be [low, high]");
  Value result = op->getResult(0);
  return failure(
      failed(expectShape(op, result, "result", shape)) ||
      failed(expectShape(op, op.getResidual(), "residual", shape)) ||
      failed(verifyRounding(op, op.getOutputEncodingAttr())) ||
      failed(expectEncoding(op, op.getResidual(), "residual",
                            op.getResidualEncodingAttr())) ||
      failed(expectEncoding(op, result, "output", op.getOutputEncodingAttr())));
}

template <typename OpT>
static LogicalResult verifyWeight(OpT op, Value weight, bool hasRowScales) {
  if (!getTensorType(weight).hasStaticShape())
    return op.emitOpError("expected a weight of static shape");
  // Rows with scales of their own may also meet a packed weight.
  bool integer = isInteger(hasRowScales ? weight : op.getInput());
  if (isInteger(weight) != integer)
    return op.emitOpError(
        "expected input and weight to be both f32 or both integers");
  if (bool(op.getWeightScales()) != integer)
    return op.emitOpError(
        "expected scales exactly when the weight holds integers");
  return expectShape(op, op.getWeightScales(), "scales", getShape(weight)[0]);
}

template <typename OpT>
static LogicalResult verifyBias(OpT op) {
  if (isInteger(op.getBias()) && !op.getInputEncodingAttr())
    return op.emitOpError("expected an i32 bias only with an input_encoding");
  return expectShape(op, op.getBias(), "bias", getShape(op.getWeight())[0]);
}

/// Checks a sliding window, and returns the shape that it produces.
template <typename OpT>
static FailureOr<SmallVector<int64_t>>
verifyWindow(OpT op, ArrayRef<int64_t> kernel, int64_t channels) {
  constexpr int64_t kLimit = 1 << 24;
  auto within = [](ArrayRef<int64_t> values, int64_t low) {
    return llvm::all_of(values,
                        [&](int64_t x) { return x >= low && x <= kLimit; });
  };
  if (!within(op.getStrides(), 1) || !within(op.getDilations(), 1) ||
      !within(op.getPadding(), 0) || !within(kernel, 0))
    return op.emitOpError() << "expected positive strides and dilations, and "
                               "non-negative kernel and padding, all at most "
                            << kLimit;
  SmallVector<int64_t> shape(getShape(op.getInput()));
  shape[3] = channels;
  for (int i : {0, 1}) {
    int64_t &size = shape[i + 1];
    if (kernel[i] == 0) {
      size = 1;
    } else if (ShapedType::isStatic(size)) {
      int64_t slack = size + op.getPadding()[i] + op.getPadding()[i + 2] -
                      (op.getDilations()[i] * (kernel[i] - 1) + 1);
      if (slack < 0)
        return op.emitOpError("expected the window to fit the padded input");
      size = slack / op.getStrides()[i] + 1;
    }
  }
  return shape;
}

template <typename OpT>
static LogicalResult verifyPool(OpT op, EncodingAttr outputEncoding) {
  FailureOr<SmallVector<int64_t>> shape =
      verifyWindow(op, op.getKernel(), getShape(op.getInput())[3]);
  return failure(
      failed(shape) ||
      failed(expectShape(op, op.getResult(), "result", *shape)) ||
      failed(expectEncoding(op, op.getInput(), "input",
                            op.getInputEncodingAttr())) ||
      failed(expectEncoding(op, op.getResult(), "output", outputEncoding)));
}

/// Checks an input that is [..., K], with its encoding or its row scales.
template <typename OpT>
static LogicalResult verifyRows(OpT op, Value weight) {
  SmallVector<int64_t> shape(getShape(op.getInput()));
  if (shape.empty())
    return op.emitOpError("expected an input of rank 1 or more");
  Value scales = op.getRowScales();
  if (scales && op.getInputEncodingAttr())
    return op.emitOpError(
        "expected row_scales or input_encoding, but not both");
  if (scales && !getElementTypeOrSelf(op.getInput()).isInteger(8))
    return op.emitOpError("expected row_scales only with an i8 input");
  shape.back() = getShape(weight)[1];
  return failure(
      failed(verifyWeight(op, weight, bool(scales))) ||
      (!scales && failed(expectEncoding(op, op.getInput(), "input",
                                        op.getInputEncodingAttr()))) ||
      failed(expectShape(op, op.getInput(), "input", shape)) ||
      failed(
          expectShape(op, scales, "row_scales", ArrayRef(shape).drop_back())));
}

LogicalResult LinearOp::verify() {
  if (failed(verifyRows(*this, getWeight())) || failed(verifyBias(*this)))
    return failure();
  SmallVector<int64_t> shape(getShape(getInput()));
  shape.back() = getShape(getWeight())[0];
  return verifyEpilogue(*this, shape);
}

LogicalResult MoeOp::verify() {
  ArrayRef<int64_t> result = getShape(getResult());
  if (result.size() < 2 || result.back() <= 0 || getWeights().empty() ||
      (getWeights().size() > 1 && getWeightScales()))
    return emitOpError("expected a result with rows and a static number of "
                       "channels, and one weight or several packed ones");
  for (Value weight : getWeights()) {
    if (failed(verifyRows(*this, weight)))
      return failure();
    int64_t rows = getShape(weight)[0];
    if (rows == 0 || rows % result.back() != 0)
      return emitOpError() << "expected whole experts of " << result.back()
                           << " rows, but a weight has " << rows;
  }
  SmallVector<int64_t> shape(getShape(getInput()));
  shape.back() = result.back();
  return failure(failed(expectShape(*this, getResult(), "result", shape)) ||
                 failed(expectShape(*this, getChoices(), "choices",
                                    ArrayRef(shape).drop_back())));
}

LogicalResult Conv2DOp::verify() {
  if (failed(verifyWeight(*this, getWeight(), /*hasRowScales=*/false)) ||
      failed(verifyBias(*this)) ||
      failed(
          expectEncoding(*this, getInput(), "input", getInputEncodingAttr())))
    return failure();
  ArrayRef<int64_t> weight = getShape(getWeight());
  auto groups = static_cast<int64_t>(getGroups());
  if (weight[0] % groups != 0 || groups > INT32_MAX)
    return emitOpError() << "expected groups to divide the " << weight[0]
                         << " output channels, but got " << groups;
  if (weight[1] == 0 || weight[2] == 0)
    return emitOpError("expected a non-empty kernel");
  SmallVector<int64_t> input(getShape(getInput()));
  input[3] = weight[3] * groups;
  if (failed(expectShape(*this, getInput(), "input", input)))
    return failure();
  FailureOr<SmallVector<int64_t>> shape =
      verifyWindow(*this, weight.slice(1, 2), weight[0]);
  return failed(shape) ? failure() : verifyEpilogue(*this, *shape);
}

LogicalResult MatmulOp::verify() {
  if (isInteger(getLhs()) != isInteger(getRhs()))
    return emitOpError("expected lhs and rhs to be both f32 or both integers");
  ArrayRef<int64_t> lhs = getShape(getLhs());
  int64_t columns = getShape(getRhs())[2];
  if (failed(expectEncoding(*this, getLhs(), "lhs", getLhsEncodingAttr())) ||
      failed(expectEncoding(*this, getRhs(), "rhs", getRhsEncodingAttr())) ||
      failed(expectShape(*this, getRhs(), "rhs", {lhs[0], lhs[2], columns})))
    return failure();
  return verifyEpilogue(*this, {lhs[0], lhs[1], columns});
}

LogicalResult MaxPool2DOp::verify() {
  return verifyPool(*this, getInputEncodingAttr());
}

LogicalResult AvgPool2DOp::verify() {
  if (!qgraph::isValidScale(getDivisor().convertToFloat()))
    return emitOpError("expected a normal, positive divisor");
  return failure(failed(verifyRounding(*this, getOutputEncodingAttr())) ||
                 failed(verifyPool(*this, getOutputEncodingAttr())));
}

LogicalResult AttentionOp::verify() {
  if (getBiases().size() > 2 || getBiasRepeats().size() != getBiases().size())
    return emitOpError("expected at most two biases, each with its repeats");
  ArrayRef<int64_t> queries = getShape(getQueries());
  constexpr int64_t kAny = ShapedType::kDynamic;
  int64_t width = getShape(getResult()).back();
  if (ShapedType::isDynamic(width) && isInteger(getValues()))
    return emitOpError("expected a static width beside coded values");
  return success(succeeded(expectShape(*this, getResult(), "a result",
                                       {queries[0], queries[1], kAny})) &&
                 succeeded(expectShape(*this, getBounds(), "bounds",
                                       {kAny, queries[1], 2})) &&
                 succeeded(expectEncoding(*this, getResult(), "output",
                                          getOutputEncodingAttr())));
}

LogicalResult LookupOp::verify() {
  if (getShape(getTable())[0] != 256)
    return emitOpError("expected a table of 256 entries");
  return expectEncoding(*this, getResult(), "output", getOutputEncoding());
}

LogicalResult RowsOp::verify() {
  SmallVector<int64_t> shape(getShape(getIndices()));
  shape.push_back(getShape(getTable())[1]);
  return expectShape(*this, getResult(), "result", shape);
}

LogicalResult QuantizeRowsOp::verify() {
  ArrayRef<int64_t> shape = getShape(getInput());
  if (shape.empty())
    return emitOpError("expected an input of rank 1 or more");
  return failure(
      failed(expectShape(*this, getResult(), "result", shape)) ||
      failed(expectShape(*this, getScales(), "scales", shape.drop_back())));
}

//===----------------------------------------------------------------------===//
// Result shapes
//===----------------------------------------------------------------------===//

// Each op has a `getSizes`, which gives the sizes of its first result.
using Sizes = SmallVector<OpFoldResult>;

/// size = max(padded - span + stride, 0) / stride, which is 0 if no window
/// fits.
template <typename OpT>
static Sizes getWindowSizes(OpBuilder &builder, OpT op,
                            ArrayRef<int64_t> kernel) {
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  auto constant = [&](int64_t x) -> Value {
    return arith::ConstantIndexOp::create(b, x);
  };
  Sizes sizes = tensor::getMixedSizes(b, op.getLoc(), op.getInput());
  for (int i : {0, 1}) {
    int64_t stride = op.getStrides()[i];
    int64_t span = op.getDilations()[i] * (kernel[i] - 1) + 1;
    Value size = b.createOrFold<arith::AddIOp>(
        getValueOrCreateConstantIndexOp(b, op.getLoc(), sizes[i + 1]),
        constant(op.getPadding()[i] + op.getPadding()[i + 2] - span + stride));
    size = b.createOrFold<arith::MaxSIOp>(size, constant(0));
    sizes[i + 1] = kernel[i] == 0
                       ? constant(1)
                       : b.createOrFold<arith::DivSIOp>(size, constant(stride));
  }
  return sizes;
}

static Sizes getSizes(OpBuilder &b, LinearOp op) {
  Sizes sizes = tensor::getMixedSizes(b, op.getLoc(), op.getInput());
  sizes.back() = b.getIndexAttr(getShape(op.getWeight())[0]);
  return sizes;
}

static Sizes getSizes(OpBuilder &b, MoeOp op) {
  Sizes sizes = tensor::getMixedSizes(b, op.getLoc(), op.getInput());
  sizes.back() = b.getIndexAttr(getShape(op).back());
  return sizes;
}

static Sizes getSizes(OpBuilder &b, MatmulOp op) {
  Sizes sizes = tensor::getMixedSizes(b, op.getLoc(), op.getLhs());
  sizes.back() = tensor::getMixedSize(b, op.getLoc(), op.getRhs(), 2);
  return sizes;
}

static Sizes getSizes(OpBuilder &b, AttentionOp op) {
  Sizes sizes = tensor::getMixedSizes(b, op.getLoc(), op.getQueries());
  sizes.back() = isInteger(op.getValues())
                     ? b.getIndexAttr(getShape(op).back())
                     : tensor::getMixedSize(b, op.getLoc(), op.getValues(), 2);
  return sizes;
}

static Sizes getSizes(OpBuilder &b, PrefixMatmulOp op) {
  Sizes sizes = tensor::getMixedSizes(b, op.getLoc(), op.getLhs());
  sizes.back() = op.getTransposed()
                     ? getAsOpFoldResult(op.getRows())
                     : tensor::getMixedSize(b, op.getLoc(), op.getStored(), 2);
  return sizes;
}

static Sizes getSizes(OpBuilder &b, Conv2DOp op) {
  ArrayRef<int64_t> weight = getShape(op.getWeight());
  Sizes sizes = getWindowSizes(b, op, weight.slice(1, 2));
  sizes.back() = b.getIndexAttr(weight[0]);
  return sizes;
}

static Sizes getSizes(OpBuilder &b, MaxPool2DOp op) {
  return getWindowSizes(b, op, op.getKernel());
}

static Sizes getSizes(OpBuilder &b, AvgPool2DOp op) {
  return getWindowSizes(b, op, op.getKernel());
}

static Sizes getSizes(OpBuilder &b, LookupOp op) {
  return tensor::getMixedSizes(b, op.getLoc(), op.getInput());
}

static Sizes getSizes(OpBuilder &b, QuantizeRowsOp op) {
  return tensor::getMixedSizes(b, op.getLoc(), op.getInput());
}

static Sizes getSizes(OpBuilder &b, RowsOp op) {
  Sizes sizes = tensor::getMixedSizes(b, op.getLoc(), op.getIndices());
  sizes.push_back(tensor::getMixedSize(b, op.getLoc(), op.getTable(), 1));
  return sizes;
}

/// Gives each result the leading `sizes`, static exactly where its type is.
static LogicalResult reify(OpBuilder &b, Operation *op, const Sizes &sizes,
                           ReifiedRankedShapedTypeDims &shapes) {
  for (Value result : op->getResults()) {
    Sizes &shape = shapes.emplace_back();
    for (auto [extent, size] : llvm::zip_first(getShape(result), sizes)) {
      if (ShapedType::isStatic(extent))
        shape.push_back(b.getIndexAttr(extent));
      else
        shape.push_back(getValueOrCreateConstantIndexOp(b, op->getLoc(), size));
    }
  }
  return success();
}

#define GET_OP_CLASSES
#include "qgraph/Dialect/QKernelOps.cpp.inc"

//===- KernelBuilder.cpp - Building qkernel ops from layers ---------------===//

#include "Schemes/KernelBuilder.h"
#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Layers/Layout.h"
#include "Layers/Matching.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace mlir::qgraph {

template <typename OpT>
static qkernel::EncodingAttr getEncoding(OpT op, Value integers, int64_t min,
                                         int64_t max) {
  std::optional<double> scale = readUniform(op.getScale());
  std::optional<double> zeroPoint =
      op.getZeroPoint() ? readUniform(op.getZeroPoint()) : 0.0;
  if (!getTensorType(integers).getElementType().isInteger(8) || !scale ||
      !zeroPoint || !isValidScale(static_cast<float>(*scale)) ||
      *zeroPoint < double(min) || *zeroPoint > double(max))
    return nullptr;
  return qkernel::EncodingAttr::get(
      op.getContext(), Builder(op).getF32FloatAttr(static_cast<float>(*scale)),
      static_cast<int64_t>(*zeroPoint), min, max);
}

qkernel::EncodingAttr getEncoding(QuantizeOp op) {
  if (!op || op.getDivide() || op.getRounding() != Rounding::Even)
    return nullptr;
  return getEncoding(op, op.getResult(), op.getMin(), op.getMax());
}

qkernel::EncodingAttr getEncoding(DequantizeOp op) {
  if (!op)
    return nullptr;
  return op.getIsUnsigned() ? getEncoding(op, op.getInput(), 0, 255)
                            : getEncoding(op, op.getInput(), -128, 127);
}

std::optional<KernelInput> getStaticInput(Value value) {
  auto dequantize = value.getDefiningOp<DequantizeOp>();
  if (qkernel::EncodingAttr encoding = getEncoding(dequantize))
    return KernelInput{dequantize.getInput(), encoding, nullptr};
  return std::nullopt;
}

KernelInput arrange(OpBuilder &builder, KernelInput input,
                    const LayerOperand &operand) {
  input.data = toCanonical(builder, input.data, operand.layout);
  return input;
}

static bool readFloatBias(const Layer &layer, KernelWeights &weights) {
  const LayerOperand *bias = layer.find(OperandRole::Bias);
  if (!bias)
    return true;
  std::optional<StridedConstant> values = readConstant(bias->get());
  if (values)
    weights.bias = values->gather<float>(bias->layout.front());
  return values.has_value();
}

std::optional<KernelWeights> readFloatWeights(const Layer &layer) {
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  std::optional<StridedConstant> values = readConstant(weight->get());
  KernelWeights weights;
  if (!values || !readFloatBias(layer, weights))
    return std::nullopt;
  weights.values = values->gather<float>(flatten(weight->layout));
  return weights;
}

/// Signed codes of `bits` with zero point 0, and at most one scale a channel.
static std::optional<QuantizedConstant>
readSymmetric(const LayerOperand &operand, unsigned bits) {
  std::optional<QuantizedConstant> constant =
      readQuantizedConstant(operand.get());
  ArrayRef<int64_t> channels = operand.layout.front();
  if (!constant || constant->op.getIsUnsigned() ||
      !constant->op.getInput().getType().getElementType().isInteger(bits) ||
      !constant->scales.variesOnlyAlong(channels) ||
      !constant->zeroPoints.variesOnlyAlong(channels) ||
      llvm::any_of(constant->zeroPoints.gather<int32_t>(channels),
                   [](int32_t zeroPoint) { return zeroPoint != 0; }))
    return std::nullopt;
  return constant;
}

std::optional<KernelWeights> readInt8Weights(const Layer &layer,
                                             std::optional<float> inputScale) {
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  std::optional<QuantizedConstant> constant = readSymmetric(*weight, 8);
  if (!constant)
    return std::nullopt;
  KernelWeights weights;
  weights.isInteger = true;
  weights.codes = constant->codes.gather<int8_t>(flatten(weight->layout));
  weights.scales = constant->scales.gather<float>(weight->layout.front());

  const LayerOperand *bias = layer.find(OperandRole::Bias);
  constant = bias && inputScale ? readSymmetric(*bias, 32) : std::nullopt;
  if (constant &&
      llvm::equal(constant->scales.gather<float>(bias->layout.front()),
                  llvm::map_range(weights.scales, [&](float scale) {
                    return *inputScale * scale;
                  })))
    weights.biasCodes = constant->codes.gather<int32_t>(bias->layout.front());
  else if (!readFloatBias(layer, weights))
    return std::nullopt;
  return weights;
}

static RankedTensorType getKernelType(const Layer &layer, Type elementType) {
  return RankedTensorType::get(
      getCanonicalShape(getShape(layer.result), layer.resultLayout),
      elementType);
}

/// Linalg lets an init be smaller than the windows that fit, while a kernel
/// computes them all. The matcher has compared the static sizes.
static void checkDynamicWindows(OpBuilder &builder, const Layer &layer,
                                Value canonical) {
  if (layer.kind == "linear" || layer.kind == "matmul")
    return;
  ImplicitLocOpBuilder b(layer.anchor->getLoc(), builder);
  for (int64_t dim : {1, 2}) {
    if (!getTensorType(canonical).isDynamicDim(dim))
      continue;
    Value expected =
        tensor::DimOp::create(b, layer.result, layer.resultLayout[dim].front());
    cf::AssertOp::create(
        b,
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, expected,
                              tensor::DimOp::create(b, canonical, dim)),
        "the result of '" + layer.name + "' must hold every window that fits");
  }
}

static Value restore(OpBuilder &builder, const Layer &layer, Value canonical) {
  checkDynamicWindows(builder, layer, canonical);
  return fromCanonical(builder, canonical, layer.resultLayout,
                       getShape(layer.result));
}

Value buildWeighted(OpBuilder &builder, const Layer &layer,
                    const KernelInput &input, const KernelWeights &weights) {
  Location loc = layer.anchor->getLoc();
  const LayerOperand *operand = layer.find(OperandRole::Weight);
  SmallVector<int64_t> shape =
      getCanonicalShape(getShape(operand->get()), operand->layout);
  auto constant = [&](ArrayRef<int64_t> sizes, const auto &values,
                      StringRef role) {
    return createConstant(builder, loc, sizes, values, layer.name + role);
  };
  Value weight = weights.isInteger ? constant(shape, weights.codes, ".kernel")
                                   : constant(shape, weights.values, ".kernel");
  Value scales, bias;
  if (weights.isInteger)
    scales = constant(shape[0], weights.scales, ".kernel_scales");
  if (!weights.biasCodes.empty())
    bias = constant(shape[0], weights.biasCodes, ".kernel_bias");
  if (!weights.bias.empty())
    bias = constant(shape[0], weights.bias, ".kernel_bias");

  Type type = getKernelType(layer, builder.getF32Type());
  if (layer.kind == "linear")
    return restore(builder, layer,
                   qkernel::LinearOp::create(
                       builder, loc, type, layer.name, input.data,
                       input.encoding, weight, scales, bias, input.rowScales,
                       /*residual=*/nullptr, nullptr, nullptr, nullptr));
  const Window &window = layer.window;
  return restore(builder, layer,
                 qkernel::Conv2DOp::create(
                     builder, loc, type, layer.name, input.data, input.encoding,
                     weight, scales, bias, window.strides, window.dilations,
                     window.padding, layer.groups, /*residual=*/nullptr,
                     nullptr, nullptr, nullptr));
}

Value buildMatmul(OpBuilder &builder, const Layer &layer,
                  const KernelInput &lhs, const KernelInput &rhs) {
  return restore(builder, layer,
                 qkernel::MatmulOp::create(
                     builder, layer.anchor->getLoc(),
                     getKernelType(layer, builder.getF32Type()), layer.name,
                     lhs.data, lhs.encoding, rhs.data, rhs.encoding,
                     /*residual=*/nullptr, nullptr, nullptr, nullptr));
}

static Value decode(OpBuilder &builder, const Layer &layer, Value codes,
                    qkernel::EncodingAttr encoding) {
  Location loc = layer.anchor->getLoc();
  auto scale = static_cast<float>(encoding.getScale().getValueAsDouble());
  auto zeroPoint = static_cast<int32_t>(encoding.getZeroPoint());
  return DequantizeOp::create(
      builder, loc, getTensorType(codes).clone(builder.getF32Type()), codes,
      createConstant(builder, loc, {}, std::vector{scale}, ""),
      createConstant(builder, loc, {}, std::vector{zeroPoint}, ""),
      ArrayRef<int64_t>(), encoding.isUnsigned(),
      builder.getStringAttr(layer.name));
}

Value buildIntegerCopy(OpBuilder &builder, const Layer &layer) {
  IRMapping integers;
  qkernel::EncodingAttr encoding;
  for (const LayerOperand &operand : layer.operands) {
    std::optional<KernelInput> input = getStaticInput(operand.get());
    if (!input || (encoding && encoding != input->encoding))
      return nullptr;
    encoding = input->encoding;
    integers.map(operand.get(), input->data);
  }
  Type code = builder.getI8Type();
  Operation *copy = nullptr;
  if (auto gather = dyn_cast<linalg::GenericOp>(layer.anchor)) {
    Value init = createEmptyLike(builder, gather.getOutputs().front(), code);
    gather = cast<linalg::GenericOp>(copy = builder.clone(*gather));
    tensor::ExtractOp element = getGatheredElement(gather);
    element.getTensorMutable().set(integers.lookup(Value(element.getTensor())));
    element.getResult().setType(code);
    gather.getBlock()->getArguments().back().setType(code);
    gather.getDpsInitOperand(0)->set(init);
  } else {
    copy = builder.clone(*layer.anchor, integers);
  }
  copy->getResult(0).setType(getTensorType(layer.result).clone(code));
  return decode(builder, layer, copy->getResult(0), encoding);
}

Value buildPool(OpBuilder &builder, const Layer &layer,
                const KernelInput &input) {
  Location loc = layer.anchor->getLoc();
  const Window &window = layer.window;
  if (layer.kind == "avg_pool2d")
    return restore(builder, layer,
                   qkernel::AvgPool2DOp::create(
                       builder, loc, getKernelType(layer, builder.getF32Type()),
                       layer.name, input.data, input.encoding, window.kernel,
                       window.strides, window.dilations, window.padding,
                       APFloat(layer.divisor), /*output_encoding=*/nullptr));
  Value result = qkernel::MaxPool2DOp::create(
      builder, loc,
      getKernelType(layer, getTensorType(input.data).getElementType()),
      layer.name, input.data, input.encoding, window.kernel, window.strides,
      window.dilations, window.padding);
  if (input.encoding)
    result = decode(builder, layer, result, input.encoding);
  return restore(builder, layer, result);
}

} // namespace mlir::qgraph

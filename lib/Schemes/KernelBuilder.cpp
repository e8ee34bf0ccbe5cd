//===- KernelBuilder.cpp - Building qkernel ops from layers ---------------===//

#include "Schemes/KernelBuilder.h"
#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Layers/Experts.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

std::optional<KernelInput> getStaticInput(Value value) {
  auto dequantize = value.getDefiningOp<DequantizeOp>();
  if (qkernel::EncodingAttr encoding = getEncoding(dequantize))
    return KernelInput{dequantize.getInput(), encoding};
  return std::nullopt;
}

KernelInput arrange(OpBuilder &builder, KernelInput input,
                    const LayerOperand &operand) {
  input.data = toCanonical(builder, input.data, operand.layout);
  return input;
}

bool readFloatBias(const Layer &layer, KernelWeights &weights) {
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
  weights.shape = getCanonicalShape(values->shape, weight->layout);
  weights.values = values->gather<float>(flatten(weight->layout));
  return weights;
}

/// Codes of `bits`, with at most one scale and zero point a channel.
static std::optional<QuantizedConstant>
readPerChannel(const LayerOperand &operand, unsigned bits) {
  std::optional<QuantizedConstant> constant =
      readQuantizedConstant(operand.get());
  ArrayRef<int64_t> channels = operand.layout.front();
  if (!constant ||
      !constant->op.getInput().getType().getElementType().isInteger(bits) ||
      !constant->scales.variesOnlyAlong(channels) ||
      !constant->zeroPoints.variesOnlyAlong(channels))
    return std::nullopt;
  return constant;
}

std::optional<KernelWeights>
readIntegerWeights(const Layer &layer, std::optional<float> inputScale) {
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  std::optional<QuantizedConstant> constant = readPerChannel(*weight, 8);
  if (!constant)
    return std::nullopt;
  KernelWeights weights;
  weights.isInteger = true;
  weights.shape = getCanonicalShape(constant->codes.shape, weight->layout);
  weights.codes = constant->codes.gather<int16_t>(flatten(weight->layout));
  weights.scales = constant->scales.gather<float>(weight->layout.front());
  int64_t depth =
      ShapedType::getNumElements(ArrayRef(weights.shape).drop_front());
  int mask = constant->op.getIsUnsigned() ? 0xff : -1;
  int16_t *code = weights.codes.data();
  for (int zeroPoint : constant->zeroPoints.gather<int>(weight->layout.front()))
    for (int64_t k = 0; k < depth; ++k, ++code)
      *code = static_cast<int16_t>((*code & mask) - zeroPoint);

  const LayerOperand *bias = layer.find(OperandRole::Bias);
  constant = bias && inputScale ? readPerChannel(*bias, 32) : std::nullopt;
  if (constant && !constant->op.getIsUnsigned() &&
      (!constant->op.getZeroPoint() ||
       readUniform(constant->op.getZeroPoint()) == 0.0) &&
      llvm::equal(constant->scales.gather<float>(bias->layout.front()),
                  llvm::map_range(weights.scales, [&](float scale) {
                    return *inputScale * scale;
                  })))
    weights.biasCodes = constant->codes.gather<int32_t>(bias->layout.front());
  else if (!readFloatBias(layer, weights))
    return std::nullopt;
  return weights;
}

/// That of the layer's result, in canonical form.
static RankedTensorType getKernelType(const Layer &layer) {
  return RankedTensorType::get(getCanonicalResultShape(layer),
                               Float32Type::get(layer.anchor->getContext()));
}

/// Linalg lets an init be smaller than the windows that fit, while a kernel
/// computes them all. The matcher has compared the static sizes.
static void checkDynamicWindows(OpBuilder &builder, const Layer &layer,
                                Value canonical) {
  if (isProduct(layer) && !isConvolution(layer))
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

/// The weight, its scales and the bias. The last two may be null.
static std::array<Value, 3> createParameters(OpBuilder &builder,
                                             const Layer &layer,
                                             const KernelWeights &weights) {
  ArrayRef<int64_t> shape = weights.shape;
  auto constant = [&](ArrayRef<int64_t> sizes, const auto &values,
                      StringRef role) {
    return createConstant(builder, layer.anchor->getLoc(), sizes, values,
                          layer.name + role);
  };
  const std::vector<int16_t> &codes = weights.codes;
  Value weight, scales, bias;
  if (!weights.packed.empty())
    weight = weights.packed.front();
  else if (!weights.isInteger)
    weight = constant(shape, weights.values, ".kernel");
  else if (llvm::all_of(codes, llvm::isInt<8>))
    weight = constant(shape, std::vector<int8_t>(codes.begin(), codes.end()),
                      ".kernel");
  else
    weight = constant(shape, codes, ".kernel");
  if (weights.isInteger)
    scales = constant(shape[0], weights.scales, ".kernel_scales");
  if (!weights.biasCodes.empty())
    bias = constant(shape[0], weights.biasCodes, ".kernel_bias");
  if (!weights.bias.empty())
    bias = constant(shape[0], weights.bias, ".kernel_bias");
  return {weight, scales, bias};
}

Value buildConvolution(OpBuilder &builder, const Layer &layer,
                       const KernelInput &input, const KernelWeights &weights,
                       const Window &window, ArrayRef<int64_t> resultShape) {
  auto [weight, scales, bias] = createParameters(builder, layer, weights);
  return qkernel::Conv2DOp::create(
      builder, layer.anchor->getLoc(),
      RankedTensorType::get(resultShape, builder.getF32Type()), layer.name,
      input.data, input.encoding, weight, scales, bias, window.strides,
      window.dilations, window.padding, layer.groups, /*residual=*/nullptr,
      nullptr, nullptr, nullptr);
}

Value buildRowProduct(OpBuilder &builder, const Layer &layer,
                      const KernelInput &input, const KernelWeights &weights) {
  Location loc = layer.anchor->getLoc();
  SmallVector<int64_t> shape = getCanonicalResultShape(layer);
  Value choices = getChoices(layer);
  shape.back() = weights.shape[0] / (choices ? layer.groups : 1);
  auto type = RankedTensorType::get(shape, builder.getF32Type());
  auto [weight, scales, bias] = createParameters(builder, layer, weights);
  if (choices)
    return qkernel::MoeOp::create(
        builder, loc, type, layer.name, input.data, input.encoding, choices,
        weights.packed.empty() ? ValueRange(weight)
                               : ValueRange(weights.packed),
        scales, input.rowScales);
  return qkernel::LinearOp::create(
      builder, loc, type, layer.name, input.data, input.encoding, weight,
      scales, bias, input.rowScales,
      /*residual=*/nullptr, nullptr, nullptr, nullptr);
}

Value buildWeighted(OpBuilder &builder, const Layer &layer,
                    const KernelInput &input, const KernelWeights &weights) {
  if (layer.getTraits().choosesExperts && !getChoices(layer))
    return nullptr;
  Value result;
  if (layer.window.spread != Window().spread)
    result = buildTransposedConvolution(builder, layer, input, weights);
  else if (isConvolution(layer))
    result = buildConvolution(builder, layer, input, weights, layer.window,
                              getKernelType(layer).getShape());
  else
    result = buildRowProduct(builder, layer, input, weights);
  return restore(builder, layer, result);
}

Value buildMatmul(OpBuilder &builder, const Layer &layer,
                  const KernelInput &lhs, const KernelInput &rhs) {
  Value left = toCanonical(builder, lhs.data, layer.operands[0].layout);
  Value right = toCanonical(builder, rhs.data, layer.operands[1].layout);
  auto product = qkernel::MatmulOp::create(
      builder, layer.anchor->getLoc(), getKernelType(layer), layer.name, left,
      lhs.encoding, right, rhs.encoding, /*residual=*/nullptr, nullptr, nullptr,
      nullptr);
  if (Attribute mark = layer.anchor->getAttr(kMayRoundAttr))
    product->setAttr(kMayRoundAttr, mark);
  return restore(builder, layer, product);
}

Value decode(OpBuilder &builder, const Layer &layer, Value codes,
             qkernel::EncodingAttr encoding) {
  Location loc = layer.anchor->getLoc();
  QuantizeOps ops = createQuantizeOps(builder, loc, Grid::get(encoding));
  ops.layer = builder.getStringAttr(layer.name);
  return ops.dequantize(builder, loc, codes);
}

Value buildPool(OpBuilder &builder, const Layer &layer,
                const KernelInput &input) {
  Location loc = layer.anchor->getLoc();
  const Window &window = layer.window;
  Value data = toCanonical(builder, input.data, layer.operands[0].layout);
  if (!layer.getTraits().takesMaximum)
    return restore(builder, layer,
                   qkernel::AvgPool2DOp::create(
                       builder, loc, getKernelType(layer), layer.name, data,
                       input.encoding, window.kernel, window.strides,
                       window.dilations, window.padding, APFloat(layer.divisor),
                       /*output_encoding=*/nullptr));
  Value result = qkernel::MaxPool2DOp::create(
      builder, loc, getKernelType(layer).clone(getElementTypeOrSelf(data)),
      layer.name, data, input.encoding, window.kernel, window.strides,
      window.dilations, window.padding);
  if (input.encoding)
    result = decode(builder, layer, result, input.encoding);
  return restore(builder, layer, result);
}

} // namespace mlir::qgraph

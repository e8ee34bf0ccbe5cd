//===- W8A8Dynamic.cpp - W8A8_DYNAMIC: a scale for each token -------------===//

#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Schemes/Builtin.h"
#include "Schemes/KernelBuilder.h"

namespace mlir::qgraph {

static LayerConfig getDynamicConfig(MLIRContext *context,
                                    const SchemeOptions &options) {
  return {getSymmetricInt8(context, Granularity::Token, /*dynamic=*/true),
          getWeights(context, options), /*deriveBias=*/false};
}

static LayerConfig getAttentionConfig(MLIRContext *context,
                                      const SchemeOptions &) {
  SpecAttr spec =
      getSymmetricInt8(context, Granularity::Kernel, /*dynamic=*/true);
  return {spec, spec};
}

Value getPerTokenSource(const LayerOperand &operand) {
  auto dequantize = operand.get().getDefiningOp<DequantizeOp>();
  if (!dequantize || dequantize.getZeroPoint() || dequantize.getIsUnsigned())
    return nullptr;
  auto quantize = dequantize.getInput().getDefiningOp<QuantizeOp>();
  auto scale = dequantize.getScale().getDefiningOp<DynamicScaleOp>();
  if (!quantize || !scale || quantize.getScale() != scale.getResult() ||
      quantize.getInput() != scale.getInput() || quantize.getZeroPoint() ||
      quantize.getMin() != -127 || quantize.getMax() != 127 ||
      quantize.getDivide() || quantize.getRounding() != Rounding::Even ||
      !scale.getDivisor().isExactlyValue(127) ||
      quantize.getAxes() != scale.getAxes() ||
      dequantize.getAxes() != scale.getAxes())
    return nullptr;
  for (auto [axis, size] : llvm::enumerate(getShape(operand.get())))
    if (size != 1 && llvm::is_contained(scale.getAxes(), axis) ==
                         llvm::is_contained(operand.layout.back(), axis))
      return nullptr;
  return quantize.getInput();
}

std::optional<KernelInput> buildPerTokenInput(OpBuilder &builder,
                                              const Layer &layer) {
  const LayerOperand &operand = layer.operands.front();
  Value source = getPerTokenSource(operand);
  if (!source)
    return std::nullopt;
  Value rows = toCanonical(builder, source, operand.layout);
  RankedTensorType type = getTensorType(rows);
  auto quantize = qkernel::QuantizeRowsOp::create(
      builder, layer.anchor->getLoc(), type.clone(builder.getI8Type()),
      type.clone(type.getShape().drop_back()), rows);
  return KernelInput{quantize.getResult(), nullptr, quantize.getScales()};
}

static Value buildDynamicKernel(OpBuilder &builder, const Layer &layer) {
  std::optional<KernelWeights> weights =
      getPerTokenSource(layer.operands.front())
          ? readIntegerWeights(layer, std::nullopt)
          : std::nullopt;
  std::optional<KernelInput> input =
      weights ? buildPerTokenInput(builder, layer) : std::nullopt;
  return input && weights ? buildWeighted(builder, layer, *input, *weights)
                          : nullptr;
}

void addW8A8DynamicScheme(SchemeRegistry &registry) {
  for (StringRef kind : {"linear", "moe"})
    cantFail(
        registry.add("W8A8_DYNAMIC", kind,
                     {kBuiltinOrigin, getDynamicConfig, buildDynamicKernel}));
  cantFail(
      registry.add("W8A8_DYNAMIC", "embedding",
                   {kBuiltinOrigin, getDynamicConfig, buildDecodingGather}));
  cantFail(registry.add("W8A8_DYNAMIC", "attention",
                        {kBuiltinOrigin, getAttentionConfig, nullptr}));
  SchemeTraits traits{/*time=*/1.15, /*weightBits=*/8};
  traits.wider = {"W8A16"};
  traits.forHead = "W8A16";
  // The first token carries huge values through a language model, which its
  // last blocks cancel. With a scale a token, what remains of it is noise.
  traits.forLastBlocks = "W8A16";
  cantFail(registry.setTraits("W8A8_DYNAMIC", traits));
}

} // namespace mlir::qgraph

//===- W8A8.cpp - W8A8: int8 weights and static activations ---------------===//

#include "Schemes/Builtin.h"
#include "Schemes/KernelBuilder.h"

namespace mlir::qgraph {

static SpecAttr getActivations(MLIRContext *context,
                               const SchemeOptions &options) {
  StringRef observer = options.observer;
  if (observer.empty())
    observer = options.qat ? "moving_average" : "minmax";
  bool isSigned = options.signedActivations,
       symmetric = options.symmetricActivations;
  auto storage = IntegerType::get(
      context, 8, isSigned ? IntegerType::Signless : IntegerType::Unsigned);
  int64_t min = !isSigned ? 0 : symmetric ? -127 : -128;
  return SpecAttr::get(context, storage, min, isSigned ? 127 : 255, symmetric,
                       Granularity::Tensor,
                       /*dynamic=*/false, observer);
}

static LayerConfig getConfig(MLIRContext *context,
                             const SchemeOptions &options) {
  return {getActivations(context, options), getInt8Weights(context, options),
          /*deriveBias=*/true};
}

static LayerConfig getMatmulConfig(MLIRContext *context,
                                   const SchemeOptions &options) {
  SchemeOptions rhs = options;
  rhs.signedActivations = rhs.symmetricActivations = true;
  return {getActivations(context, options), getActivations(context, rhs),
          /*deriveBias=*/false};
}

static Value buildKernel(OpBuilder &builder, const Layer &layer) {
  const LayerOperand &operand = layer.operands.front();
  std::optional<KernelInput> input = getStaticInput(operand.get());
  if (!input)
    return nullptr;
  if (layer.find(OperandRole::Weight)) {
    std::optional<KernelWeights> weights = readInt8Weights(
        layer, float(input->encoding.getScale().getValueAsDouble()));
    if (!weights)
      return nullptr;
    return buildWeighted(builder, layer, arrange(builder, *input, operand),
                         *weights);
  }
  if (layer.kind != "matmul")
    return buildPool(builder, layer, arrange(builder, *input, operand));

  std::optional<KernelInput> rhs = getStaticInput(layer.operands[1].get());
  if (!rhs || rhs->encoding.isUnsigned() || rhs->encoding.getZeroPoint() != 0)
    return nullptr;
  KernelInput lhs = arrange(builder, *input, operand);
  return buildMatmul(builder, layer, lhs,
                     arrange(builder, *rhs, layer.operands[1]));
}

void addW8A8Scheme(SchemeRegistry &registry) {
  for (StringRef kind : {"linear", "conv2d", "max_pool2d", "avg_pool2d"})
    cantFail(
        registry.add("W8A8", kind, {kBuiltinOrigin, getConfig, buildKernel}));
  cantFail(registry.add("W8A8", "matmul",
                        {kBuiltinOrigin, getMatmulConfig, buildKernel}));
  for (StringRef kind : {"concat", "upsample_nearest2d"})
    cantFail(registry.add("W8A8", kind,
                          {kBuiltinOrigin, getConfig, buildIntegerCopy}));
  // An add joins the epilogue of the layer before it.
  cantFail(registry.add("W8A8", "add", {kBuiltinOrigin, getConfig, nullptr}));
}

} // namespace mlir::qgraph

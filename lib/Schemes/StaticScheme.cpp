//===- StaticScheme.cpp - What the calibrated integer schemes share -------===//

#include "Layers/Kinds.h"
#include "Schemes/Builtin.h"
#include "Schemes/KernelBuilder.h"

namespace mlir::qgraph {

static SpecAttr getActivations(MLIRContext *context, unsigned bits,
                               const SchemeOptions &options) {
  StringRef observer = options.observer;
  if (observer.empty())
    observer = options.qat ? "moving_average" : "minmax";
  bool isSigned = options.signedActivations,
       symmetric = options.symmetricActivations;
  auto storage = IntegerType::get(
      context, bits, isSigned ? IntegerType::Signless : IntegerType::Unsigned);
  int64_t max = isSigned ? llvm::maxIntN(bits) : int64_t(llvm::maxUIntN(bits));
  int64_t min = !isSigned ? 0 : symmetric ? -max : -max - 1;
  return SpecAttr::get(context, storage, min, max, symmetric,
                       Granularity::Tensor, /*dynamic=*/false, observer);
}

/// A power-of-two scale for results in [0, 1], or in [-1, 1] if `isSigned`.
static FixedSpecAttr getUnitRange(SpecAttr spec, bool isSigned) {
  int bits = int(spec.getStorage().getWidth());
  bool isCentred = isSigned || spec.getSymmetric();
  int64_t middle = spec.getStorage().isUnsigned() ? 1 << (bits - 1) : 0;
  return FixedSpecAttr::get(
      spec.getContext(), spec.getStorage(), spec.getMin(), spec.getMax(),
      Builder(spec.getContext())
          .getF32FloatAttr(std::ldexp(1.0F, int(isCentred) - bits)),
      isCentred ? middle : spec.getMin());
}

static LayerConfig getConfig(MLIRContext *context, const StaticScheme &scheme,
                             StringRef kind, const SchemeOptions &options) {
  LayerConfig config;
  config.activation = getActivations(context, scheme.activationBits, options);
  if (kind == "matmul") {
    SchemeOptions rhs = options;
    rhs.signedActivations = rhs.symmetricActivations = true;
    config.weight = getActivations(context, scheme.activationBits, rhs);
  } else if (kind == "sigmoid" || kind == "hardsigmoid" || kind == "tanh") {
    config.result = getUnitRange(config.activation, kind == "tanh");
  } else if (kind == "softmax" || llvm::is_contained(kFunctionKinds, kind)) {
    // Over a long row, every result of a softmax may lie below 1/256.
    config.result = config.activation;
  } else {
    config.weight = getWeights(context, options,
                               kind == "embedding" ? 127 : scheme.maxWeight);
    config.deriveBias = scheme.deriveBias;
  }
  return config;
}

static Value buildKernel(OpBuilder &builder, const Layer &layer) {
  const LayerOperand &operand = layer.operands.front();
  std::optional<KernelInput> input = getStaticInput(operand.get());
  if (!input)
    return layer.kind == "matmul" ? buildRowScaledMatmul(builder, layer)
                                  : nullptr;
  if (layer.find(OperandRole::Weight)) {
    std::optional<KernelWeights> weights =
        readIntegerWeights(layer, input->encoding.getScaleValue());
    if (!weights)
      return nullptr;
    return buildWeighted(builder, layer, arrange(builder, *input, operand),
                         *weights);
  }
  if (layer.kind != "matmul")
    return buildPool(builder, layer, arrange(builder, *input, operand));
  std::optional<KernelInput> rhs = getStaticInput(layer.operands[1].get());
  if (!rhs)
    return nullptr;
  KernelInput lhs = arrange(builder, *input, operand);
  return buildMatmul(builder, layer, lhs,
                     arrange(builder, *rhs, layer.operands[1]));
}

void addStaticScheme(SchemeRegistry &registry, StringRef quantType,
                     StaticScheme scheme) {
  auto add = [&](ArrayRef<StringLiteral> kinds,
                 const decltype(Scheme::buildKernel) &build) {
    for (StringRef kind : kinds)
      cantFail(registry.add(
          quantType, kind,
          {kBuiltinOrigin,
           [=](MLIRContext *context, const SchemeOptions &options) {
             return getConfig(context, scheme, kind, options);
           },
           build}));
  };
  add({"linear", "matmul", "moe"}, buildKernel);
  add(kConvolutionKinds, buildKernel);
  add(kPoolKinds, buildKernel);
  add(kViewKinds, buildIntegerCopy);
  add({"concat", "upsample_nearest2d"}, buildIntegerCopy);
  add({"embedding", "upsample_bilinear2d"}, buildDecodingGather);
  add(kFunctionKinds, buildFunction);
  // These join an epilogue, or become one loop with their conversions.
  add({"add", "sub", "mul", "softmax"}, nullptr);
}

} // namespace mlir::qgraph

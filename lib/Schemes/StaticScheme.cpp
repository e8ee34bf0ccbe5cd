//===- StaticScheme.cpp - What the calibrated integer schemes share -------===//

#include "Schemes/Builtin.h"
#include "Schemes/KernelBuilder.h"
#include "qgraph/Kind.h"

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
                             const KindTraits &traits,
                             const SchemeOptions &options) {
  LayerConfig config;
  config.activation = getActivations(context, scheme.activationBits, options);
  if (traits.computation == Computation::Product &&
      traits.form->weightRank == 0) {
    SchemeOptions rhs = options;
    rhs.signedActivations = rhs.symmetricActivations = true;
    config.weight = getActivations(context, scheme.activationBits, rhs);
  } else if (traits.resultRange) {
    config.result =
        getUnitRange(config.activation, traits.resultRange->first < 0);
  } else if (traits.computation == Computation::Normalization ||
             traits.computation == Computation::Function) {
    // Over a long row, every result of a softmax may lie below 1/256.
    config.result = config.activation;
  } else {
    config.weight = getWeights(
        context, options,
        traits.computation == Computation::Lookup ? 127 : scheme.maxWeight);
    config.deriveBias = scheme.deriveBias;
  }
  return config;
}

static Value buildKernel(OpBuilder &builder, const Layer &layer) {
  const LayerOperand &operand = layer.operands.front();
  std::optional<KernelInput> input = getStaticInput(operand.get());
  if (!input)
    return isMatmul(layer) ? buildRowScaledMatmul(builder, layer) : nullptr;
  if (layer.find(OperandRole::Weight)) {
    std::optional<KernelWeights> weights =
        readIntegerWeights(layer, input->encoding.getScaleValue());
    if (!weights)
      return nullptr;
    return buildWeighted(builder, layer, arrange(builder, *input, operand),
                         *weights);
  }
  if (!isMatmul(layer))
    return buildPool(builder, layer, *input);
  std::optional<KernelInput> rhs = getStaticInput(layer.operands[1].get());
  return rhs ? buildMatmul(builder, layer, *input, *rhs) : nullptr;
}

static decltype(Scheme::buildKernel) getKernelBuilder(Computation computation) {
  switch (computation) {
  case Computation::Product:
  case Computation::Pool:
    return buildKernel;
  case Computation::Move:
    return buildIntegerCopy;
  case Computation::Lookup:
  case Computation::Interpolation:
    return buildDecodingGather;
  case Computation::Function:
    return buildFunction;
  default:
    // These join an epilogue, or become one loop with their conversions.
    return nullptr;
  }
}

void addStaticScheme(SchemeRegistry &registry, StringRef quantType,
                     StaticScheme scheme) {
  KindRegistry builtin;
  for (const auto &[kind, traits] : builtin.getKinds()) {
    auto configure = [scheme, own = traits](MLIRContext *context,
                                            const SchemeOptions &options) {
      return getConfig(context, scheme, own, options);
    };
    if (traits.annotator)
      cantFail(registry.add(
          quantType, kind,
          {kBuiltinOrigin, configure, getKernelBuilder(traits.computation)}));
  }
}

} // namespace mlir::qgraph

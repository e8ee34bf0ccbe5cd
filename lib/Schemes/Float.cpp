//===- Float.cpp - FLOAT: f32 kernels, nothing quantized ------------------===//

#include "Analysis/Queries.h"
#include "Schemes/Builtin.h"
#include "Schemes/KernelBuilder.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

static Value buildFloatKernel(OpBuilder &builder, const Layer &layer) {
  const LayerOperand &operand = layer.operands.front();
  KernelInput input = {operand.get()};
  if (layer.find(OperandRole::Weight)) {
    std::optional<KernelWeights> weights = readFloatWeights(layer);
    if (!weights)
      return nullptr;
    return buildWeighted(builder, layer, arrange(builder, input, operand),
                         *weights);
  }
  // NaN wins in the kernel, but loses in maxnumf.
  if (auto op = dyn_cast<linalg::LinalgOp>(layer.anchor);
      op && layer.getTraits().takesMaximum &&
      isa_and_nonnull<arith::MaxNumFOp>(getCombiner(op)))
    return nullptr;
  if (isMatmul(layer))
    return buildMatmul(builder, layer, input, {layer.operands[1].get()});
  return buildPool(builder, layer, input);
}

void addFloatScheme(SchemeRegistry &registry) {
  auto keepFloat = [](MLIRContext *, const SchemeOptions &) {
    return LayerConfig();
  };
  KindRegistry builtin;
  for (const auto &[kind, traits] : builtin.getKinds())
    if (traits.computation == Computation::Product ||
        traits.computation == Computation::Pool)
      cantFail(registry.add(kFloatScheme, kind,
                            {kBuiltinOrigin, keepFloat, buildFloatKernel}));
  cantFail(registry.setTraits(kFloatScheme, {/*time=*/4, /*weightBits=*/32}));
}

bool isFloatScheme(StringRef quantType) {
  return quantType.trim().equals_insensitive(kFloatScheme);
}

} // namespace mlir::qgraph

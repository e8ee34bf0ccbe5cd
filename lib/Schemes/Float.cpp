//===- Float.cpp - FLOAT: f32 kernels, nothing quantized ------------------===//

#include "Analysis/Queries.h"
#include "Dialect/Common.h"
#include "Schemes/Builtin.h"
#include "Schemes/KernelBuilder.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

static KernelInput getInput(OpBuilder &builder, const Layer &layer,
                            unsigned index) {
  const LayerOperand &operand = layer.operands[index];
  return arrange(builder, {operand.get(), nullptr, nullptr}, operand);
}

static Value buildFloatKernel(OpBuilder &builder, const Layer &layer) {
  if (layer.find(OperandRole::Weight)) {
    std::optional<KernelWeights> weights = readFloatWeights(layer);
    if (!weights)
      return nullptr;
    return buildWeighted(builder, layer, getInput(builder, layer, 0), *weights);
  }
  // NaN wins in the kernel, but loses in maxnumf.
  if (auto op = dyn_cast<linalg::LinalgOp>(layer.anchor);
      op && layer.getTraits().takesMaximum &&
      isa_and_nonnull<arith::MaxNumFOp>(getCombiner(op)))
    return nullptr;
  KernelInput input = getInput(builder, layer, 0);
  if (isMatmul(layer))
    return buildMatmul(builder, layer, input, getInput(builder, layer, 1));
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

//===- Float.cpp - FLOAT: f32 kernels, nothing quantized ------------------===//

#include "Dialect/Common.h"
#include "Layers/Kinds.h"
#include "Layers/Matching.h"
#include "Schemes/Builtin.h"
#include "Schemes/KernelBuilder.h"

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
  if (layer.kind == "max_pool2d" &&
      isa<arith::MaxNumFOp>(getCombiner(cast<linalg::LinalgOp>(layer.anchor))))
    return nullptr;
  KernelInput input = getInput(builder, layer, 0);
  if (layer.kind == "matmul")
    return buildMatmul(builder, layer, input, getInput(builder, layer, 1));
  return buildPool(builder, layer, input);
}

void addFloatScheme(SchemeRegistry &registry) {
  auto keepFloat = [](MLIRContext *, const SchemeOptions &) {
    return LayerConfig();
  };
  SmallVector<StringRef> kinds = {"linear", "matmul", "moe"};
  llvm::append_range(kinds, kConvolutionKinds);
  llvm::append_range(kinds, kPoolKinds);
  for (StringRef kind : kinds)
    cantFail(registry.add(kFloatScheme, kind,
                          {kBuiltinOrigin, keepFloat, buildFloatKernel}));
}

} // namespace mlir::qgraph

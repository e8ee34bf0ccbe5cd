//===- Fuse.cpp - Stage 4: layers to kernel ops ---------------------------===//

#include "Dialect/FormatVersion.h"
#include "Layers/Constants.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Transforms.h"
#include "qgraph/Scheme.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTFUSE
#include "qgraph/Passes.h.inc"

static void warnIfQuantized(const Layer &layer) {
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  if (weight && getViewRoot(weight->get()).getDefiningOp<DequantizeOp>())
    emitWarning(layer.anchor->getLoc())
        << "no integer kernel fits the quantization of '" << layer.name
        << "', so it keeps its rounding but runs in f32";
}

/// Q/DQ form does not record its scheme: each one recognizes its own work.
static Value buildKernel(const SchemeRegistry &schemes, const Layer &layer) {
  OpBuilder builder(layer.result.getContext());
  builder.setInsertionPointAfterValue(layer.result);
  for (StringRef quantType : llvm::reverse(schemes.getQuantTypes()))
    if (const Scheme *scheme = schemes.lookup(quantType, layer.kind))
      if (scheme->buildKernel)
        if (Value result = scheme->buildKernel(builder, layer)) {
          if (quantType == "FLOAT")
            warnIfQuantized(layer);
          return result;
        }
  return nullptr;
}

void fuse(ModuleOp module) {
  MLIRContext *context = module.getContext();
  dropAnnotations(module);
  const auto &schemes = getRegistry<SchemeRegistry>(context);
  for (Layer &layer : findLayers(module))
    if (Value result = buildKernel(schemes, layer))
      layer.result.replaceUsesWithIf(result, [](OpOperand &use) {
        // Sizes keep coming from the original op's init.
        return !isa<tensor::DimOp>(use.getOwner());
      });
  simplify(module);

  RewritePatternSet patterns(context);
  populateLayoutPatterns(patterns);
  populateEpiloguePatterns(patterns);
  simplify(module, std::move(patterns));
  stampFormatVersion(module);
}

namespace {
struct FusePass : impl::QuantFuseBase<FusePass> {
  void runOnOperation() override {
    if (failed(verifySizeLimits(getOperation())))
      return signalPassFailure();
    fuse(getOperation());
  }
};
} // namespace

} // namespace mlir::qgraph

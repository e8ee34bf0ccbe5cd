//===- Prepare.cpp - Stage 0: one form for float models -------------------===//

#include "Prepare/Prepare.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/FormatVersion.h"
#include "Import/Quantized/Import.h"
#include "Layers/Validity.h"
#include "Simplify/Simplify.h"
#include "Support/PassDetail.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Transforms/Passes.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTPREPARE
#include "qgraph/Passes.h.inc"

static void addTosaPasses(OpPassManager &passes) {
  passes.addNestedPass<func::FuncOp>(createTosaToSCFPass());
  tosa::addTosaToLinalgPasses(passes, TosaToLinalgOptions(),
                              TosaToLinalgNamedOptions(),
                              /*validationOptions=*/std::nullopt);
  TosaToArithPassOptions options;
  options.includeApplyRescale = true;
  passes.addNestedPass<func::FuncOp>(createTosaToArithPass(options));
  passes.addNestedPass<func::FuncOp>(createTosaToTensorPass());
}

/// Elided weights all have one name, so CSE would merge them and their layers.
static void separateElidedConstants(ModuleOp module) {
  auto &blobs =
      DenseResourceElementsHandle::getManagerInterface(module.getContext());
  DenseSet<Attribute> seen;
  unsigned count = 0;
  module.walk([&](Operation *op) {
    if (!op->hasTrait<OpTrait::ConstantLike>())
      return;
    for (NamedAttribute attribute : op->getAttrs()) {
      auto value = dyn_cast<DenseResourceElementsAttr>(attribute.getValue());
      if (value && value.getRawHandle().getKey() == "__elided__" &&
          !seen.insert(value).second)
        op->setAttr(attribute.getName(),
                    DenseResourceElementsAttr::get(
                        value.getType(),
                        blobs.insert("__elided__" + std::to_string(++count))));
    }
  });
}

static LogicalResult prepare(ModuleOp module, PipelineRunner runPipeline) {
  module->removeAttr(kExpandedAttr);
  separateElidedConstants(module);
  if (failed(verifySizeLimits(module)) || failed(importQuantDialect(module)))
    return failure();
  bool hasCalls = containsOp(module, llvm::IsaPred<func::CallOp>);
  bool hasTosa = containsOp(module, [](Operation *op) {
    return op->getName().getDialectNamespace() == "tosa";
  });
  if (hasCalls || hasTosa)
    assertDynamicSizes(module);
  OpPassManager passes(ModuleOp::getOperationName());
  if (hasCalls)
    passes.addPass(createInlinerPass());
  if (hasTosa)
    addTosaPasses(passes);
  // Upstream's conversions may give invalid IR, whether or not the caller
  // checks.
  if (failed(runPipeline(passes, module)) ||
      (!passes.empty() && failed(verify(module))))
    return failure();

  RewritePatternSet patterns(module.getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  walkAndApplyPatterns(module, std::move(patterns));
  assertDynamicSizes(module);
  widenHalfPrecision(module);
  normalizeSpellings(module);
  if (raiseQuantization(module))
    simplify(module);
  raiseFlatGathers(module);
  raiseExperts(module);
  foldAffineChains(module);
  normalizeSpellings(module);

  FailureOr<std::vector<Layer>> layers = findValidLayers(module);
  if (failed(layers))
    return failure();
  for (const Layer &layer : *layers)
    layer.anchor->setAttr(kLayerAttr,
                          StringAttr::get(module.getContext(), layer.name));
  stampFormatVersion(module);
  return success();
}

LogicalResult readPrepared(ModuleOp module, PipelineRunner runPipeline,
                           function_ref<LogicalResult(ModuleOp)> read) {
  if (isBeforeLowering(module))
    return read(module);
  // A nested pipeline may only run on ops inside the pass's own.
  OwningOpRef<ModuleOp> copy = module.clone();
  module.push_back(*copy);
  return failed(prepare(*copy, runPipeline)) ? failure() : read(*copy);
}

namespace {
struct PreparePass : impl::QuantPrepareBase<PreparePass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    QuantPrepareBase::getDependentDialects(registry);
    OpPassManager passes(ModuleOp::getOperationName());
    addTosaPasses(passes);
    passes.getDependentDialects(registry);
  }
  void runOnOperation() override {
    if (failed(prepare(getOperation(), [&](OpPassManager &pm, Operation *op) {
          return runPipeline(pm, op);
        })))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph

//===- Lower.cpp - Stage 5: handing kernel form to a target ---------------===//

#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "Fuse/Fuse.h"
#include "Lowering/Lowering.h"
#include "Lowering/LoweringDialects.h"
#include "Prepare/Prepare.h"
#include "Simplify/Simplify.h"
#include "Simplify/Sizes.h"
#include "Targets/Offload/Accelerators.h"
#include "Targets/Targets.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTLOWER
#include "qgraph/Passes.h.inc"

static void warnOfAnnotations(ModuleOp module) {
  module.walk([](AnnotateOp op) {
    if (isa<KeepFloatAttr>(op.getSpec()))
      return WalkResult::advance();
    emitWarning(op.getLoc()) << "annotations such as site '" << op.getSite()
                             << "' are dropped, so their layers stay float; "
                                "run --quant-convert first";
    return WalkResult::interrupt();
  });
}

namespace {
struct LowerPass : impl::QuantLowerBase<LowerPass> {
  using QuantLowerBase::QuantLowerBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    QuantLowerBase::getDependentDialects(registry);
    getPrepareDialects(registry);
    getTargetDialects(registry);
    if (StringRef(target).equals_insensitive("cuda"))
      registry.insert<gpu::GPUDialect>();
  }

  LogicalResult lower(ModuleOp module) {
    const Target *judge = findJudge(module, target, fallback);
    if (!judge)
      return failure();

    if (module->hasAttr(kProgramsAttr))
      return emitError(module.getLoc()) << "the module is already lowered";
    auto run = [&](OpPassManager &passes, Operation *op) {
      return runPipeline(passes, op);
    };
    warnOfAnnotations(module);
    dropAnnotations(module);
    bool isExpanded = module->hasAttr(kExpandedAttr);
    if (failed(isExpanded ? verifySizeLimits(module) : prepare(module, run)) ||
        failed(verifyHasValues(module, "lowering")))
      return failure();
    if (!isExpanded)
      fuseAndWarn(module);
    if (failed(checkKernels(module, *judge)))
      return failure();
    if (const Accelerator *accelerator = findAccelerator(target))
      accelerator->remarkOnLayers(module);
    return findTarget(module, target)->lower(module, run);
  }

  void runOnOperation() override {
    if (failed(lower(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph

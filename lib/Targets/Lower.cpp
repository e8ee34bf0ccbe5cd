//===- Lower.cpp - Stage 5: handing kernel form to a target ---------------===//

#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "Lowering/Pass.h"
#include "Simplify/Simplify.h"
#include "Targets/Targets.h"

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
    createQuantPrepare()->getDependentDialects(registry);
    getTargetDialects(registry);
  }

  LogicalResult run(std::unique_ptr<Pass> pass) {
    OpPassManager passes(ModuleOp::getOperationName());
    passes.addPass(std::move(pass));
    return runPipeline(passes, getOperation());
  }

  LogicalResult lower(ModuleOp module) {
    if (!findTargetOfLastResort(module, target, fallback))
      return failure();
    if (module->hasAttr(kProgramsAttr))
      return emitError(module.getLoc()) << "the module is already lowered";
    warnOfAnnotations(module);
    dropAnnotations(module);
    // A stored model does not say which stages it has had. Only the output of
    // a target that expands its kernels says that it wants none.
    bool isExpanded = module->hasAttr(kExpandedAttr);
    if (failed(isExpanded ? verifySizeLimits(module)
                          : run(createQuantPrepare())) ||
        failed(verifyHasValues(module, "lowering")) ||
        (!isExpanded && failed(run(createQuantFuse()))) ||
        failed(run(createCheckTarget({target, fallback}))))
      return failure();
    return findTarget(module, target)
        ->lower(module, [&](OpPassManager &passes, Operation *op) {
          return runPipeline(passes, op);
        });
  }

  void runOnOperation() override {
    if (failed(lower(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph

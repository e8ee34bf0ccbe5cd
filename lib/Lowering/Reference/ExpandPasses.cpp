//===- ExpandPasses.cpp - Expanding what a runtime will not run -----------===//

#include "Dialect/Common.h"
#include "Lowering/Kernels/Kernels.h"
#include "Lowering/Pass.h"
#include "Simplify/Simplify.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qgraph/Kernels.h"
#include "qgraph/Target.h"
#include "qrt/qrt.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_LOWERFOREIGNOPS
#define GEN_PASS_DEF_EXPANDFIXEDPOINT
#define GEN_PASS_DEF_EXPANDCONVERSIONS
#include "qgraph/LoweringPasses.h.inc"

/// Conversions next to generated code fuse with it. The others have the
/// runtime's kernels.
static bool isRuntimeConversion(Operation *op) {
  if (isa<ReconstructOp, WeightQuantizeOp>(op))
    return true;
  if (getTensorType(op->getResult(0)).getRank() > QRT_MAX_RANK)
    return false;
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return getEncoding(quantize) && !isFixedPoint(quantize.getRounding()) &&
           !isa_and_nonnull<linalg::LinalgOp, DequantizeOp>(
               quantize.getInput().getDefiningOp());
  return getEncoding(dyn_cast<DequantizeOp>(op)) &&
         llvm::none_of(op->getUsers(),
                       llvm::IsaPred<linalg::LinalgOp, QuantizeOp>);
}

/// The runtimes requantize in f32. Generated loops simulate the other ways.
static bool requantizesByShift(Operation *op) {
  auto output = op->getAttrOfType<qkernel::EncodingAttr>("output_encoding");
  return output && output.isFixedPoint() && !isa<qkernel::LookupOp>(op) &&
         !whyNotExpandable(op);
}

/// What a reference lowering gives is a new part of a source model, which has
/// not had stages 0 and 4.
static OpPassManager getStagesForNewOps() {
  OpPassManager passes(ModuleOp::getOperationName());
  passes.addPass(createQuantPrepare());
  passes.addPass(createQuantFuse());
  return passes;
}

namespace {
struct LowerForeignOpsPass : impl::LowerForeignOpsBase<LowerForeignOpsPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    LowerForeignOpsBase::getDependentDialects(registry);
    getStagesForNewOps().getDependentDialects(registry);
  }

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    for (const auto &add :
         getRegistry<ReferenceRegistry>(&getContext()).getAll()) {
      if (!add) {
        emitError(getOperation().getLoc())
            << "ReferenceRegistry::add was given an empty function";
        return signalPassFailure();
      }
      add(patterns);
    }
    bool changed = false;
    if (!patterns.getNativePatterns().empty())
      (void)applyPatternsGreedily(
          getOperation(), std::move(patterns),
          GreedyRewriteConfig().enableFolding(false).enableConstantCSE(false),
          &changed);
    if (!changed)
      return markAllAnalysesPreserved();
    OpPassManager passes = getStagesForNewOps();
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }
};

struct ExpandFixedPointPass : impl::ExpandFixedPointBase<ExpandFixedPointPass> {
  void runOnOperation() override {
    bool changed = false;
    getOperation().walk([&](qcall::KernelOpInterface op) {
      if (requantizesByShift(op)) {
        expandKernel(op);
        changed = true;
      }
    });
    if (!changed)
      return markAllAnalysesPreserved();
    // The runtime would have checked the sizes of each kernel.
    assertDynamicSizes(getOperation());
  }
};

struct ExpandConversionsPass
    : impl::ExpandConversionsBase<ExpandConversionsPass> {
  using Base::Base;
  void runOnEntry(func::FuncOp function) override {
    function.walk(expandCenter);
    expandConversions(function, /*isKept=*/[&](Operation *op) {
      if (auto encode = dyn_cast<EncodeRowsOp>(op))
        return keepsRows && encode.getBits() != 16 &&
               encode.getType().getRank() <= QRT_MAX_RANK;
      return isRuntimeConversion(op);
    });
  }
};
} // namespace

} // namespace mlir::qgraph

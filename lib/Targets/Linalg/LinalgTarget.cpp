//===- LinalgTarget.cpp - Integer code in upstream dialects alone ---------===//

#include "Dialect/Common.h"
#include "Lowering/Pass.h"
#include "Simplify/Simplify.h"
#include "Targets/RuntimeTarget.h"
#include "Targets/Targets.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_EXPANDTOLINALG
#include "qgraph/LoweringPasses.h.inc"

constexpr StringLiteral kLinalgTarget = "linalg";

namespace {
struct ExpandToLinalgPass : impl::ExpandToLinalgBase<ExpandToLinalgPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    // Another target may have handed over kernels that only it accepted.
    if (failed(checkOps(module, *findTarget(module, kLinalgTarget))))
      return signalPassFailure();
    module.walk([](Operation *op) {
      if (isKernelOp(op))
        expandKernel(op);
    });
    expandConversions(module);
    // The runtime would have checked the sizes of each kernel.
    assertDynamicSizes(module);
    simplify(module);
    module.walk([](Operation *op) {
      for (StringRef name :
           {kLayerAttr, kDecisionAttr, kReasonAttr, kPerTokenAttr,
            kMayRoundAttr, kSchemeAttr, kVersionAttr})
        op->removeDiscardableAttr(name);
    });
    module->setAttr(kExpandedAttr, UnitAttr::get(module.getContext()));
  }
};

struct LinalgTarget final : BuiltinTarget {
  using BuiltinTarget::BuiltinTarget;

  void buildPipeline(OpPassManager &passes) const override {
    passes.addPass(createLowerForeignOps());
    passes.addPass(createExpandToLinalg());
  }
};
} // namespace

std::unique_ptr<BuiltinTarget> createLinalgTarget() {
  return std::make_unique<LinalgTarget>(kLinalgTarget);
}

} // namespace mlir::qgraph

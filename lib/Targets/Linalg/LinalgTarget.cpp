//===- LinalgTarget.cpp - Integer code in upstream dialects alone ---------===//

#include "Dialect/Common.h"
#include "Lowering/Lowering.h"
#include "Lowering/Reference/ExpandKernels.h"
#include "Prepare/Prepare.h"
#include "Simplify/Simplify.h"
#include "Simplify/Sizes.h"
#include "Targets/Targets.h"

namespace mlir::qgraph {

namespace {
class LinalgTarget final : public Target {
public:
  std::optional<std::string> whyRejected(Operation *kernel) const override {
    return whyNotExpandable(kernel);
  }

  TargetConstraints getConstraints() const override {
    return TargetConstraints::getNone();
  }

  LogicalResult lower(ModuleOp module,
                      PipelineRunner runPipeline) const override {
    if (failed(lowerForeignOps(module, runPipeline)) ||
        failed(checkKernels(module, *this)))
      return failure();
    module.walk([](Operation *op) {
      if (isa_and_nonnull<qkernel::QKernelDialect>(op->getDialect()))
        expandKernel(op);
    });
    expandQuantization(module, /*keepRuntimeConversions=*/false);
    // The runtime would have checked the sizes of each kernel.
    assertDynamicSizes(module);
    simplify(module);
    module.walk([](Operation *op) {
      for (StringRef name : {kLayerAttr, kDecisionAttr, kReasonAttr,
                             kPerTokenAttr, kSchemeAttr, kVersionAttr})
        op->removeDiscardableAttr(name);
    });
    module->setAttr(kExpandedAttr, UnitAttr::get(module.getContext()));
    return success();
  }
};
} // namespace

std::unique_ptr<Target> createLinalgTarget() {
  return std::make_unique<LinalgTarget>();
}

} // namespace mlir::qgraph

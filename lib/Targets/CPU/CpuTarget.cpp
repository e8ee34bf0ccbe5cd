//===- CpuTarget.cpp - Our kernels and generated loops, on the host -------===//

#include "Lowering/Calls/Program.h"
#include "Targets/RuntimeTarget.h"

namespace mlir::qgraph {

namespace {
struct CpuTarget final : RuntimeTarget {
  using RuntimeTarget::RuntimeTarget;

  RuntimeKind getRuntimeKind() const override { return RuntimeKind::Host; }
  bool hasAttention() const override { return true; }

  void buildPipeline(OpPassManager &passes) const override {
    addKernelPasses(passes);
    passes.addPass(createGuardNan());
    passes.addPass(createTuneForCpu());
    addBufferPasses(passes);
    passes.addPass(createCheckAccesses());
    passes.addPass(createInvokeTransposes());
    passes.addPass(createOutlineHostLoops());
    passes.addPass(createFormSlices());
    passes.addPass(createPlanBuffers());
    passes.addPass(createManageHeap());
    passes.addPass(createEmitHostCalls());
  }
};
} // namespace

std::unique_ptr<BuiltinTarget> createCpuTarget() {
  return std::make_unique<CpuTarget>(kHostRuntime);
}

} // namespace mlir::qgraph

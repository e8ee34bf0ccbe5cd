//===- CudaTarget.cpp - The whole model on an NVIDIA GPU ------------------===//

#include "Targets/CUDA/Gpu.h"
#include "Targets/RuntimeTarget.h"

namespace mlir::qgraph {

namespace {
struct CudaTarget final : RuntimeTarget {
  using RuntimeTarget::RuntimeTarget;

  RuntimeKind getRuntimeKind() const override { return RuntimeKind::Gpu; }

  std::optional<std::string> whyRejected(Operation *kernel) const override {
    std::optional<std::string> reason = RuntimeTarget::whyRejected(kernel);
    return reason ? reason : whyTooDeep(kernel);
  }

  void buildPipeline(OpPassManager &passes) const override {
    addKernelPasses(passes);
    passes.addPass(createGuardNan());
    addBufferPasses(passes);
    passes.addPass(createCheckAccesses());
    passes.addPass(createGuardGpuMemory());
    passes.addPass(createOutlineGpuLoops());
    passes.addPass(createPlanBuffers());
    passes.addPass(createEmitCudaCalls());
  }
};
} // namespace

std::unique_ptr<BuiltinTarget> createCudaTarget() {
  return std::make_unique<CudaTarget>(kCudaRuntime);
}

} // namespace mlir::qgraph

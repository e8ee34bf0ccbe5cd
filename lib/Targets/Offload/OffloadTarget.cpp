//===- OffloadTarget.cpp - Devices that run only some layers --------------===//

#include "Targets/Offload/OffloadTarget.h"
#include "Lowering/Pass.h"
#include "Targets/Targets.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_PLACEONACCELERATOR
#define GEN_PASS_DEF_ERASEUNREADDOWNLOADS
#include "qgraph/LoweringPasses.h.inc"

static bool hasIntegerInput(Operation *layer) {
  return getElementTypeOrSelf(layer->getOperand(0)).isInteger();
}

static bool belongsOnDevice(Operation *op) {
  return !getKernelWeights(op).matrices.empty() &&
         (hasIntegerInput(op) || getPackedWeight(op));
}

std::optional<std::string> OffloadTarget::whyRejected(Operation *kernel) const {
  std::optional<std::string> reason = RuntimeTarget::whyRejected(kernel);
  if (reason || !belongsOnDevice(kernel))
    return reason;
  if (!isa<func::FuncOp>(kernel->getParentOp()))
    return "it lies inside a loop or a branch";
  for (qkernel::EncodingAttr encoding : getEncodings(kernel)) {
    if (encoding.getBits() != 8 || encoding.isUnsigned())
      return "integer activations must be signed and have 8 bits";
    if (encoding.isFixedPoint())
      return "the runtime does not requantize in fixed point";
  }
  if (getPackedWeight(kernel) && hasIntegerInput(kernel))
    return "packed weights need float activations there";
  return whyUnsupported(kernel);
}

bool OffloadTarget::runsOnAccelerator(Operation *op) const {
  return belongsOnDevice(op) && !whyRejected(op);
}

void OffloadTarget::buildPipeline(OpPassManager &passes) const {
  addKernelPasses(passes);
  passes.addPass(createPlaceOnAccelerator({name}));
  passes.addPass(createGuardNan());
  addBufferPasses(passes);
  passes.addPass(createEraseUnreadDownloads());
  passes.addPass(createCheckAccesses());
  passes.addPass(createOutlineHostLoops());
  passes.addPass(createPlanBuffers());
  passes.addPass(createManageHeap());
  passes.addPass(createEmitHostCalls({getRuntimeName().str()}));
}

namespace {
struct PlaceOnAcceleratorPass
    : impl::PlaceOnAcceleratorBase<PlaceOnAcceleratorPass> {
  using PlaceOnAcceleratorBase::PlaceOnAcceleratorBase;

  void runOnOperation() override {
    const Target *accelerator = findTarget(getOperation(), target);
    if (!accelerator)
      return signalPassFailure();
    getOperation().walk([&](qcall::KernelOpInterface op) {
      if (accelerator->runsOnAccelerator(op))
        op->setAttr(qcall::kOnDeviceAttr, UnitAttr::get(&getContext()));
    });
  }
};
} // namespace

static void eraseUnreadDownloads(func::FuncOp function) {
  BufferViewFlowAnalysis aliases(function);
  for (auto op :
       llvm::make_early_inc_range(function.getOps<qcall::TransferOp>())) {
    auto reads = [&](Operation *user) {
      return user != op && (!isMemoryEffectFree(user) ||
                            user->hasTrait<OpTrait::IsTerminator>());
    };
    auto isRead = [&](Value alias) {
      return llvm::any_of(alias.getUsers(), reads);
    };
    if (llvm::none_of(aliases.resolve(op.getTarget()), isRead))
      op.erase();
  }
}

template struct PassFromFunction<impl::EraseUnreadDownloadsBase,
                                 eraseUnreadDownloads>;

} // namespace mlir::qgraph

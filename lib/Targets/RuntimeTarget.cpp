//===- RuntimeTarget.cpp - A target that calls a qrt runtime --------------===//

#include "Dialect/Common.h"
#include "Dialect/SourceDialects.h"
#include "Lowering/Calls/RuntimeBuilder.h"
#include "Lowering/Loops/Slicing.h"
#include "Lowering/Lowering.h"
#include "Lowering/Reference/ExpandKernels.h"
#include "Prepare/Prepare.h"
#include "Simplify/Sizes.h"
#include "Targets/CUDA/Gpu.h"
#include "Targets/Offload/Accelerators.h"
#include "Targets/Offload/Offload.h"
#include "Targets/Targets.h"
#include "mlir/Dialect/Bufferization/Pipelines/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/Passes.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

/// What stage 5 cannot lower gets a located error here, before any rewriting.
static LogicalResult verifyLowerable(func::FuncOp function) {
  static constexpr StringLiteral kDialects[] = {
      "affine",  "arith", "bufferization", "builtin", "cf",     "complex",
      "func",    "index", "linalg",        "math",    "memref", "qgraph",
      "qkernel", "scf",   "tensor",        "ub",      "vector"};
  WalkResult result = function.walk([](Operation *op) {
    StringRef dialect = op->getName().getDialectNamespace(), problem;
    if (!getLoweringAdvice(dialect).empty())
      problem = getLoweringAdvice(dialect);
    else if (!llvm::is_contained(kDialects, dialect))
      problem = "QGraph has no lowering for its dialect; a compiler that "
                "embeds QGraph can add one to the ReferenceRegistry";
    else if (isa<CallOpInterface>(op))
      problem = "its callee cannot be inlined, as it is external, recursive or "
                "no_inline";
    else if (op->getNumSuccessors() != 0)
      problem = "control flow must be structured, as in the scf dialect";
    else if (llvm::any_of(op->getResultTypes(),
                          llvm::IsaPred<UnrankedTensorType>))
      problem = "its result has no rank";
    else
      return WalkResult::advance();
    emitError(op->getLoc())
        << "cannot run '" << op->getName() << "': " << problem;
    return WalkResult::interrupt();
  });
  return result.wasInterrupted() ? failure() : verifyEntryPoint(function);
}

/// The runtimes requantize in f32. Generated loops simulate the other ways.
static void expandFixedPointKernels(ModuleOp module) {
  bool expanded = false;
  module.walk([&](Operation *op) {
    auto output = op->getAttrOfType<qkernel::EncodingAttr>("output_encoding");
    if (output && output.isFixedPoint() && !isa<qkernel::LookupOp>(op)) {
      expandKernel(op);
      expanded = true;
    }
  });
  if (expanded)
    assertDynamicSizes(module);
}

namespace {
class RuntimeTarget final : public Target {
public:
  RuntimeTarget(StringRef device, const Accelerator *accelerator)
      : device(device), accelerator(accelerator) {}

  TargetConstraints getConstraints() const override {
    return accelerator ? accelerator->constraints
                       : TargetConstraints::getNone();
  }

  std::optional<std::string> whyRejected(Operation *kernel) const override {
    if (isa<qkernel::ObserveOp>(kernel))
      return std::nullopt;
    if (std::optional<std::string> reason = whyNotExpandable(kernel))
      return reason;

    for (Type type : kernel->getOperandTypes())
      if (auto shaped = dyn_cast<ShapedType>(type))
        if (shaped.getRank() > QRT_MAX_RANK)
          return "its rank exceeds " + std::to_string(QRT_MAX_RANK);
    if (auto reason =
            accelerator ? accelerator->whyRejected(kernel) : std::nullopt)
      return *reason +
             "; fallback=cpu (--fallback=cpu in quant-run) runs it on the host";
    return device == "cuda" ? whyTooDeep(kernel) : std::nullopt;
  }

  LogicalResult lower(ModuleOp module,
                      PipelineRunner runPipeline) const override {
    auto run = [&](auto populate) {
      OpPassManager passes(ModuleOp::getOperationName());
      populate(passes);
      return runPipeline(passes, module);
    };
    if (failed(lowerForeignOps(module, runPipeline)) ||
        failed(
            run([](OpPassManager &pm) { pm.addPass(createSymbolDCEPass()); })))
      return failure();
    SmallVector<func::FuncOp> functions;
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPublic())
        functions.push_back(function);
    if (functions.empty())
      return emitError(module.getLoc()) << "found no public function to lower";
    for (func::FuncOp function : functions) {
      if (failed(verifyLowerable(function)))
        return failure();
      for (StringRef suffix : {"_prepare", "_run", "_destroy"})
        if (module.lookupSymbol((function.getName() + suffix).str()))
          return emitError(function.getLoc())
                 << "cannot lower '" << function.getName() << "', since '"
                 << function.getName() << suffix << "' already exists";
    }

    expandFixedPointKernels(module);
    RuntimeBuilder runtime(module, device,
                           accelerator ? accelerator->name : StringLiteral(""));
    SmallVector<Program, 0> programs;
    bool usesHeap = false;
    for (func::FuncOp function : functions) {
      readCachesInPlace(function);
      nameInputsInChecks(function);
      guardAgainstNan(function, accelerator);
      if (isCpuAlone())
        tuneForCpu(function);
      expandQuantization(function, /*keepRuntimeConversions=*/true);
      fuseElementwise(function);
      invokeRuntime(function, accelerator);
      programs.push_back(createEntryPoint(function, runtime));
      if (failed(bufferize(function)))
        return failure();
      if (accelerator)
        eraseUnreadDownloads(function);
      checkAccesses(function);
      if (runtime.isForGpu()) {
        moveStoresToGpu(function);
        guardGathers(function, runtime);
      }
      outlineKernels(function, runtime);
      if (isCpuAlone())
        markSlices(function);
      FailureOr<bool> hasHeapBuffers = planBuffers(function, runtime);
      if (failed(hasHeapBuffers))
        return failure();
      usesHeap |= *hasHeapBuffers;
      if (runtime.isForGpu() && failed(verifyStaysOnGpu(function)))
        return failure();
    }
    // A generated kernel may allocate too.
    module.walk([&](memref::AllocOp) { usesHeap = true; });
    if (usesHeap && failed(run([](OpPassManager &pm) {
          bufferization::buildBufferDeallocationPipeline(pm, {});
        })))
      return failure();
    for (func::FuncOp function : functions)
      checkHeapAllocations(function);
    auto gpu = runtime.isForGpu()
                   ? std::make_unique<GpuKernels>(module, runtime)
                   : nullptr;
    for (auto [function, program] : llvm::zip_equal(functions, programs))
      emitCalls(function, program, runtime, gpu.get());
    module->removeAttr(kExpandedAttr);
    writePrograms(module, programs);
    return success();
  }

private:
  bool isCpuAlone() const { return device == "cpu" && !accelerator; }

  std::string device;
  const Accelerator *accelerator;
};
} // namespace

std::unique_ptr<Target> createRuntimeTarget(StringRef device,
                                            const Accelerator *accelerator) {
  return std::make_unique<RuntimeTarget>(device, accelerator);
}

} // namespace mlir::qgraph

//===- GpuCode.cpp - From the gpu.module of stage 5 to PTX ----------------===//

#include "Execution/Codegen.h"
#include "Execution/DeviceFiles.h"
#include "Targets/CUDA/Gpu.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

namespace mlir::qgraph {

static void addConversions(MLIRContext *context) {
  DialectRegistry registry;
  arith::registerConvertArithToLLVMInterface(registry);
  cf::registerConvertControlFlowToLLVMInterface(registry);
  index::registerConvertIndexToLLVMInterface(registry);
  registerConvertComplexToLLVMInterface(registry);
  registerConvertFuncToLLVMInterface(registry);
  registerConvertMathToLLVMInterface(registry);
  registerConvertMemRefToLLVMInterface(registry);
  registerConvertNVVMToLLVMInterface(registry);
  ub::registerConvertUBToLLVMInterface(registry);
  vector::registerConvertVectorToLLVMInterface(registry);
  NVVM::registerNVVMTargetInterfaceExternalModels(registry);
  registerGPUDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  context->appendDialectRegistry(registry);
}

/// libdevice's roots are approximate, and LLVM's is exact, as on the CPU.
static void makeRootExact(LLVM::CallOp call) {
  bool isReciprocal = call.getCallee() == "__nv_rsqrtf";
  if (!isReciprocal && call.getCallee() != "__nv_sqrtf")
    return;
  ImplicitLocOpBuilder b(call.getLoc(), call);
  Value root = LLVM::SqrtOp::create(b, call.getOperand(0));
  if (isReciprocal)
    root = LLVM::FDivOp::create(
        b, LLVM::ConstantOp::create(b, b.getF32Type(), b.getF32FloatAttr(1)),
        root);
  call.getResult().replaceAllUsesWith(root);
  call.erase();
}

/// The driver compiles this for the device at hand.
static FailureOr<std::string> compileToPtx(gpu::GPUModuleOp kernels) {
  MLIRContext *context = kernels.getContext();
  OwningOpRef<ModuleOp> holder = ModuleOp::create(kernels.getLoc());
  kernels->remove();
  holder->push_back(kernels);
  if (kernels.getBody()->empty())
    return std::string();

  addConversions(context);
  PassManager passes(context);
  passes.addPass(createConvertComplexToStandardPass());
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(createSCFToControlFlowPass());
  passes.addNestedPass<gpu::GPUModuleOp>(createConvertGpuOpsToNVVMOps());
  // libdevice lacks most functions of integers.
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
  if (failed(passes.run(*holder)))
    return failure();
  kernels.walk(makeRootExact);

  // Most math ops call the toolkit's libdevice.
  llvm::Expected<std::string> toolkit = findCudaToolkit();
  if (!toolkit)
    return emitError(kernels.getLoc()) << toString(toolkit.takeError());
  auto target = cast<gpu::TargetAttrInterface>(NVVM::NVVMTargetAttr::get(
      context, /*optLevel=*/3, "nvptx64-nvidia-cuda", "sm_80", "+ptx80"));
  auto ptx = target.serializeToObject(
      kernels, gpu::TargetOptions(*toolkit, {}, "", "",
                                  gpu::CompilationTarget::Assembly));
  if (!ptx)
    return emitError(kernels.getLoc()) << "cannot compile the GPU kernels";
  return std::string(ptx->begin(), ptx->end());
}

LogicalResult embedGpuCode(ModuleOp module) {
  auto kernels = module.lookupSymbol<gpu::GPUModuleOp>(kGpuModule);
  auto code = module.lookupSymbol<LLVM::GlobalOp>(kGpuCode);
  if (!kernels || !code)
    return success();
  FailureOr<std::string> ptx = compileToPtx(kernels);
  if (failed(ptx))
    return failure();
  Builder b(module);
  code.setValueAttr(b.getStringAttr(*ptx + '\0'));
  code.setGlobalType(LLVM::LLVMArrayType::get(b.getI8Type(), ptx->size() + 1));
  code.setLinkage(LLVM::Linkage::Private);
  return success();
}

} // namespace mlir::qgraph

//===- Jit.cpp - Machine code for a lowered module ------------------------===//

#include "Execution/Jit.h"
#include "Dialect/Common.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qrt/cpu.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/Scalar/DCE.h"
#include "llvm/Transforms/Scalar/InstSimplifyPass.h"

namespace mlir::qgraph {

void registerJitTranslations(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

/// Polynomials vectorize, and calls to libm do not. These ones are accurate to
/// a few ulp over their whole domain.
static void approximateMath(ModuleOp module) {
  auto isAccurate = [](StringRef name) {
    return llvm::is_contained({"math.exp", "math.erf", "math.tanh", "math.log"},
                              name);
  };
  RewritePatternSet patterns(module.getContext());
  populateMathF32ExpansionPatterns(patterns, isAccurate);
  populateMathPolynomialApproximationPatterns(patterns, isAccurate);
  (void)applyPatternsGreedily(module, std::move(patterns));
}

/// Upstream's lowering crashes if one axis splits into two dynamic sizes.
static void lowerDynamicExpansion(memref::ExpandShapeOp op) {
  MemRefType type = op.getResultType();
  if (type.getNumDynamicDims() < 2 || op.getSrcType().getRank() == 0)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto source = memref::ExtractStridedMetadataOp::create(b, op.getSrc());
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  auto [staticStrides, staticOffset] = type.getStridesAndOffset();
  auto choose = [&](int64_t known, Value computed) -> OpFoldResult {
    if (ShapedType::isStatic(known))
      return b.getIndexAttr(known);
    return computed;
  };
  SmallVector<OpFoldResult> strides(sizes.size());
  for (auto [axis, group] : llvm::enumerate(op.getReassociationIndices())) {
    Value stride = source.getStrides()[axis];
    for (int64_t part : llvm::reverse(group)) {
      strides[part] = choose(staticStrides[part], stride);
      stride = arith::MulIOp::create(
          b, stride,
          getValueOrCreateConstantIndexOp(b, op.getLoc(), sizes[part]));
    }
  }
  op.getResult().replaceAllUsesWith(memref::ReinterpretCastOp::create(
      b, type, source.getBaseBuffer(), choose(staticOffset, source.getOffset()),
      sizes, strides));
  op.erase();
}

static void addLoweringPasses(OpPassManager &passes) {
  passes.addPass(createConvertVectorToSCFPass());
  passes.addPass(createConvertComplexToStandardPass());
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(createConvertMathToFuncs());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createConvertMathToLibmPass());
  passes.addPass(createConvertVectorToLLVMPass());
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertComplexToLLVMPass());
  passes.addPass(createFinalizeMemRefToLLVMConversionPass());
  passes.addPass(createConvertFuncToLLVMPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertIndexToLLVMPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  passes.addPass(createUBToLLVMConversionPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
}

void getJitDialects(DialectRegistry &registry) {
  OpPassManager passes(ModuleOp::getOperationName());
  addLoweringPasses(passes);
  passes.getDependentDialects(registry);
  registerJitTranslations(registry);
}

static LogicalResult lowerToLlvmDialect(ModuleOp module) {
  approximateMath(module);
  module.walk(lowerDynamicExpansion);
  PassManager passes(module.getContext());
  addLoweringPasses(passes);
  if (failed(passes.run(module)))
    return failure();

  Builder builder(module);
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    if (function.isPrivate() && !function.isExternal())
      function.setLinkage(LLVM::Linkage::Internal);
    if (!function->hasAttr(kNoAliasAttr))
      continue;
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
      if (isa<LLVM::LLVMPointerType>(type))
        function.setArgAttr(index, LLVM::LLVMDialect::getNoAliasAttrName(),
                            builder.getUnitAttr());
  }
  return success();
}

static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  module.setDataLayout(machine.createDataLayout());
  module.setTargetTriple(machine.getTargetTriple());
  for (llvm::Function &function : module)
    function.addFnAttr("prefer-vector-width", "512");

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PipelineTuningOptions tuning;
  tuning.SLPVectorization = true;
  llvm::PassInstrumentationCallbacks callbacks;
  llvm::OptNoneInstrumentation skipOptNone(/*DebugLogging=*/false);
  skipOptNone.registerCallbacks(callbacks);
  llvm::PassBuilder builder(&machine, tuning, std::nullopt, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);

  // An entry point without loops only makes calls. It has thousands of blocks,
  // on which full optimization takes quadratic time and gains nothing.
  for (llvm::Function &function : module) {
    if (function.isDeclaration() || function.hasLocalLinkage() ||
        !functions.getResult<llvm::LoopAnalysis>(function).empty())
      continue;
    llvm::FunctionPassManager cleanUp;
    cleanUp.addPass(llvm::InstSimplifyPass());
    cleanUp.addPass(llvm::DCEPass());
    cleanUp.run(function, functions);
    function.addFnAttr(llvm::Attribute::OptimizeNone);
    function.addFnAttr(llvm::Attribute::NoInline);
  }
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O3)
      .run(module, modules);
}

static llvm::orc::SymbolMap getSymbols(llvm::orc::LLJIT &engine,
                                       Jit::Symbols extra) {
  llvm::orc::SymbolMap symbols;
  auto add = [&](StringRef name, auto *address) {
    symbols[engine.mangleAndIntern(name)] = {
        llvm::orc::ExecutorAddr::fromPtr(address),
        llvm::JITSymbolFlags::Exported};
  };
#define ADD(name) add("qrt_cpu_" #name, &qrt_cpu_##name)
  ADD(arena);
  ADD(avg_pool2d);
  ADD(check_input);
  ADD(conv2d);
  ADD(conv2d_prepare);
  ADD(copy_output);
  ADD(dequantize);
  ADD(fail);
  ADD(layer_destroy);
  ADD(linear);
  ADD(linear_prepare);
  ADD(matmul);
  ADD(max_pool2d);
  ADD(parallel_for);
  ADD(quantize);
  ADD(quantize_rows);
  ADD(set_output);
#undef ADD
  for (const auto &[name, address] : extra)
    add(name, address);
  return symbols;
}

Jit::Jit() = default;
Jit::~Jit() { engine.reset(); }

FailureOr<std::unique_ptr<Jit>> Jit::compile(ModuleOp module, Symbols symbols) {
  static const bool hasBackEnd = !llvm::InitializeNativeTarget() &&
                                 !llvm::InitializeNativeTargetAsmPrinter();
  auto report = [&](llvm::Error error) {
    return emitError(module.getLoc())
           << "cannot compile the model: " << llvm::toString(std::move(error));
  };
  if (!hasBackEnd)
    return report(llvm::createStringError("LLVM has no back end for this CPU"));
  if (failed(lowerToLlvmDialect(module)))
    return failure();
  auto context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, *context);
  if (!translated)
    return failure();

  auto host = llvm::orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return report(host.takeError());
  auto machine = host->createTargetMachine();
  if (!machine)
    return report(machine.takeError());
  optimize(*translated, **machine);
  auto engine =
      llvm::orc::LLJITBuilder().setJITTargetMachineBuilder(*host).create();
  if (!engine)
    return report(engine.takeError());

  std::unique_ptr<Jit> jit(new Jit);
  jit->engine = std::move(*engine);
  jit->engine->getExecutionSession().setErrorReporter(
      [self = jit.get()](llvm::Error error) {
        self->linkError = llvm::toString(std::move(error));
      });
  if (llvm::Error error = jit->engine->getMainJITDylib().define(
          llvm::orc::absoluteSymbols(getSymbols(*jit->engine, symbols))))
    return report(std::move(error));
  if (llvm::Error error =
          jit->engine->addIRModule({std::move(translated), std::move(context)}))
    return report(std::move(error));
  return jit;
}

llvm::Expected<void *> Jit::lookup(StringRef name) {
  llvm::Expected<llvm::orc::ExecutorAddr> address = engine->lookup(name);
  if (address)
    return address->toPtr<void *>();
  std::string message = llvm::toString(address.takeError());
  return llvm::createStringError(linkError.empty() ? message : linkError);
}

} // namespace mlir::qgraph

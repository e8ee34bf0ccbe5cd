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
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qrt/cpu.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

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

static void addLoweringPasses(OpPassManager &passes) {
  passes.addPass(createConvertVectorToSCFPass());
  passes.addPass(createConvertComplexToStandardPass());
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(createConvertMathToFuncs());
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createConvertMathToLibmPass());
  passes.addPass(createConvertVectorToLLVMPass());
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
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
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

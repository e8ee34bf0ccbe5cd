//===- MachineCode.cpp - Optimizing and compiling LLVM IR -----------------===//
//
// Most entry points only make calls, perhaps thousands. On those,
// LLVM's optimizer and register allocator take quadratic time and gain nothing,
// so such functions go into an object of their own, compiled as at -O0.
//
//===----------------------------------------------------------------------===//

#include "Execution/Codegen.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Scalar/DCE.h"
#include "llvm/Transforms/Scalar/InstSimplifyPass.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace mlir::qgraph {

llvm::Expected<llvm::orc::JITTargetMachineBuilder> describeHost() {
  static const bool hasBackEnd = !llvm::InitializeNativeTarget() &&
                                 !llvm::InitializeNativeTargetAsmPrinter();
  if (!hasBackEnd)
    return llvm::createStringError("LLVM has no back end for this CPU");
  auto host = llvm::orc::JITTargetMachineBuilder::detectHost();
  if (host)
    host->setRelocationModel(llvm::Reloc::PIC_)
        .setCodeModel(llvm::CodeModel::Small);
  return host;
}

/// Such as a loop over slices, whose own instructions take no time that counts.
static bool callsRuntime(const llvm::Loop *loop) {
  auto isRuntimeCall = [](const llvm::Instruction &instruction) {
    const auto *call = dyn_cast<llvm::CallInst>(&instruction);
    return call && call->getCalledOperand()->getName().starts_with("qrt_");
  };
  return loop->isInnermost() &&
         llvm::any_of(loop->blocks(), [&](const llvm::BasicBlock *block) {
           return llvm::any_of(*block, isRuntimeCall);
         });
}

/// Moves the functions marked optnone to a module of their own, where not even
/// the passes over a whole module see them.
static std::unique_ptr<llvm::Module> extractEntryPoints(llvm::Module &module) {
  auto isEntryPoint = [](const llvm::GlobalValue *global) {
    const auto *function = dyn_cast<llvm::Function>(global);
    return function && function->hasOptNone();
  };
  auto isElsewhere = [&](const llvm::User *user) {
    const auto *instruction = dyn_cast<llvm::Instruction>(user);
    return !instruction || isEntryPoint(instruction->getFunction());
  };
  // Lets the other object refer to each definition that it uses.
  for (llvm::GlobalValue &global : module.global_values())
    if (global.hasLocalLinkage() && llvm::any_of(global.users(), isElsewhere)) {
      // The prefix keeps the name apart from those of the C library.
      global.setName("qgraph." + global.getName());
      global.setLinkage(llvm::GlobalValue::ExternalLinkage);
      global.setVisibility(llvm::GlobalValue::HiddenVisibility);
    }
  llvm::ValueToValueMapTy mapping;
  std::unique_ptr<llvm::Module> entryPoints =
      llvm::CloneModule(module, mapping, isEntryPoint);
  for (llvm::Function &function : module)
    if (isEntryPoint(&function))
      function.deleteBody();
  return entryPoints;
}

/// Returns the entry points, which it takes out of `module`.
static std::unique_ptr<llvm::Module>
optimize(llvm::Module &module, llvm::TargetMachine &machine, bool runsBriefly) {
  module.setDataLayout(machine.createDataLayout());
  module.setTargetTriple(machine.getTargetTriple());
  // x86's conversions to bf16 flush subnormals.
  std::string features =
      (machine.getTargetFeatureString() + ",-avx512bf16,-avxneconvert").str();
  for (llvm::Function &function : module) {
    function.addFnAttr("prefer-vector-width", "512");
    // Without it, spilled vectors are not aligned and may cross a page.
    function.addFnAttr("frame-pointer", "all");
    if (machine.getTargetTriple().isX86())
      function.addFnAttr("target-features", StringRef(features).ltrim(','));
  }

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PipelineTuningOptions tuning;
  tuning.SLPVectorization = tuning.LoopUnrolling = !runsBriefly;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);

  for (llvm::Function &function : module) {
    if (function.isDeclaration() || function.hasLocalLinkage() ||
        !llvm::all_of(functions.getResult<llvm::LoopAnalysis>(function),
                      callsRuntime))
      continue;
    llvm::FunctionPassManager cleanUp;
    cleanUp.addPass(llvm::InstSimplifyPass());
    cleanUp.addPass(llvm::DCEPass());
    cleanUp.run(function, functions);
    function.addFnAttr(llvm::Attribute::OptimizeNone);
    function.addFnAttr(llvm::Attribute::NoInline);
  }
  functions.clear();
  std::unique_ptr<llvm::Module> entryPoints = extractEntryPoints(module);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O3)
      .run(module, modules);
  return entryPoints;
}

/// Instruction selection is superlinear in the size of a block.
static void splitAtCalls(llvm::Function &function) {
  SmallVector<llvm::Instruction *> calls;
  for (llvm::Instruction &instruction : llvm::instructions(function))
    if (isa<llvm::CallInst>(instruction))
      calls.push_back(&instruction);
  for (llvm::Instruction *call : llvm::reverse(calls))
    call->getParent()->splitBasicBlock(call);
}

/// A hidden symbol is reached by a 32-bit offset, but the JIT maps each object
/// wherever there is room. So one object reaches the other through the GOT.
static void allowDistantDefinitions(llvm::Module &part) {
  for (llvm::GlobalValue &global : part.global_values()) {
    if (global.isDeclaration()) {
      global.setVisibility(llvm::GlobalValue::DefaultVisibility);
      global.setDSOLocal(false);
    }
  }
}

llvm::Expected<Objects> compileToObjects(llvm::Module &module,
                                         llvm::TargetMachine &machine,
                                         bool runsBriefly) {
  std::unique_ptr<llvm::Module> entryPoints =
      optimize(module, machine, runsBriefly);
  llvm::for_each(*entryPoints, splitAtCalls);
  Objects objects;
  for (llvm::Module *part : {&module, entryPoints.get()}) {
    allowDistantDefinitions(*part);
    if (llvm::Error error = defineHalfHelpers(*part))
      return error;
    machine.setOptLevel(part != &module ? llvm::CodeGenOptLevel::None
                                        : llvm::CodeGenOptLevel::Default);
    auto object = llvm::orc::SimpleCompiler(machine)(*part);
    if (!object)
      return object.takeError();
    objects.push_back(std::move(*object));
  }
  return objects;
}

} // namespace mlir::qgraph

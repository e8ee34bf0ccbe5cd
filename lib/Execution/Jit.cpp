//===- Jit.cpp - Machine code for a lowered module ------------------------===//

#include "Execution/Jit.h"
#include "Execution/Codegen.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/Support/Process.h"

namespace mlir::qgraph {

/// Generated loops use no wider instructions than the runtime's kernels.
static void obeyForcedIsa(llvm::orc::JITTargetMachineBuilder &host) {
  std::string isa =
      StringRef(llvm::sys::Process::GetEnv("QRT_ISA").value_or("")).lower();
  if (host.getTargetTriple().isX86_64() && (isa == "avx2" || isa == "avxvnni"))
    host.setCPU("x86-64-v3").setFeatures("");
}

FailureOr<std::unique_ptr<Jit>> Jit::compile(ModuleOp module, Symbols symbols,
                                             bool runsBriefly) {
  auto report = [&](llvm::Error error) {
    return emitError(module.getLoc())
           << "cannot compile the model: " << llvm::toString(std::move(error));
  };
  if (failed(lowerToLlvmDialect(module)))
    return failure();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context);
  if (!translated)
    return failure();

  auto host = describeHost();
  if (!host)
    return report(host.takeError());
  obeyForcedIsa(*host);
  auto machine = host->createTargetMachine();
  if (!machine)
    return report(machine.takeError());
  auto objects = compileToObjects(*translated, **machine, runsBriefly);
  if (!objects)
    return report(objects.takeError());
  auto engine =
      llvm::orc::LLJITBuilder().setJITTargetMachineBuilder(*host).create();
  if (!engine)
    return report(engine.takeError());

  auto jit = std::make_unique<Jit>();
  jit->engine = std::move(*engine);
  jit->engine->getExecutionSession().setErrorReporter(
      [self = jit.get()](llvm::Error error) {
        self->linkError = llvm::toString(std::move(error));
      });
  llvm::orc::SymbolMap addresses;
  for (const auto &[name, address] : symbols)
    addresses[jit->engine->mangleAndIntern(name)] = {
        llvm::orc::ExecutorAddr::fromPtr(address),
        llvm::JITSymbolFlags::Exported};
  if (llvm::Error error = jit->engine->getMainJITDylib().define(
          llvm::orc::absoluteSymbols(addresses)))
    return report(std::move(error));
  for (std::unique_ptr<llvm::MemoryBuffer> &object : *objects)
    if (llvm::Error error = jit->engine->addObjectFile(std::move(object)))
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

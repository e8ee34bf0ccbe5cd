//===- Cpu.cpp - The CPUs that a model is compiled for --------------------===//

#include "Compile/Cpu.h"
#include "Runtime/Common/CpuFeatures.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

namespace mlir::qgraph {

static bool isX86() {
  return llvm::Triple(llvm::sys::getProcessTriple()).isX86_64();
}

static llvm::Expected<Cpu> createCpu(StringRef name) {
  llvm::Expected<llvm::orc::JITTargetMachineBuilder> builder = describeHost();
  if (!builder)
    return builder.takeError();
  if (name != "native")
    builder->setCPU(name.str()).setFeatures("");
  Cpu cpu;
  if (llvm::Error error = builder->createTargetMachine().moveInto(cpu.machine))
    return error;
  if (!isX86())
    return cpu;
  for (auto [bit, feature] : llvm::enumerate(qrt::kCpuFeatures))
    if (cpu.machine->getMCSubtargetInfo()->checkFeatures(
            ("+" + Twine(feature.name)).str()))
      cpu.features |= uint64_t(1) << bit;
  return cpu;
}

static StringRef getBaselineName() { return isX86() ? "x86-64" : "generic"; }

llvm::Expected<Cpu> getBaselineCpu() { return createCpu(getBaselineName()); }

llvm::Expected<std::vector<Cpu>> resolveCpus(StringRef name) {
  SmallVector<StringRef> known = {"portable"};
  // Elsewhere, the runtime cannot tell whether the CPU is capable.
  if (isX86()) {
    known.push_back("native");
    llvm::X86::fillValidCPUArchList(known, /*Only64Bit=*/true);
  }
  if (!llvm::is_contained(known, name))
    return llvm::createStringError("unknown CPU '" + name +
                                   "'; the choices are " +
                                   llvm::join(known, ", "));

  SmallVector<StringRef> names;
  if (name == "portable" && isX86())
    names = {"x86-64-v4", "x86-64-v3", "x86-64-v2"};
  names.push_back(name == "portable" ? getBaselineName() : name);
  std::vector<Cpu> cpus;
  for (StringRef each : names)
    if (llvm::Error error = createCpu(each).moveInto(cpus.emplace_back()))
      return error;
  return cpus;
}

} // namespace mlir::qgraph

//===- Cpu.h - The CPUs of a model, and its code for each -------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_CPU_H
#define QGRAPH_LIB_COMPILE_CPU_H

#include "Execution/Codegen.h"
#include "mlir/Support/LLVM.h"
#include "llvm/Target/TargetMachine.h"

namespace mlir::qgraph {

struct Cpu {
  std::unique_ptr<llvm::TargetMachine> machine;
  /// What the runtime checks at load, as in qrt::deploy::Variant.
  uint64_t features = 0;
};

/// The CPUs that `--cpu=name` stands for, the most capable first.
llvm::Expected<std::vector<Cpu>> resolveCpus(StringRef name);

/// For code that every CPU of this architecture runs.
llvm::Expected<Cpu> getBaselineCpu();

/// The symbol of one of kProgramSuffixes in the code of the library's function
/// number `function` for CPU number `variant`.
std::string getVariantSymbol(size_t function, size_t variant, StringRef suffix);

/// Compiles the program `entry` of a stage 5 module, lowering it in place.
llvm::Expected<Objects> compileVariants(ModuleOp module, StringRef entry,
                                        size_t function, ArrayRef<Cpu> cpus);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_CPU_H

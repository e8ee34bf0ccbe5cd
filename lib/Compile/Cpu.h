//===- Cpu.h - The CPUs that a model is compiled for ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_CPU_H
#define QGRAPH_LIB_COMPILE_CPU_H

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

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_CPU_H

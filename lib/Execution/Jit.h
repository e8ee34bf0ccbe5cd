//===- Jit.h - Machine code for a lowered module ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_JIT_H
#define QGRAPH_LIB_EXECUTION_JIT_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/Error.h"

#include <memory>

namespace mlir::qgraph {

class Jit {
public:
  using Symbols = ArrayRef<std::pair<std::string, void *>>;

  /// Compiles a stage 5 module for this CPU, lowering it in place. It is linked
  /// against the CPU runtime and `symbols`.
  static FailureOr<std::unique_ptr<Jit>>
  compile(ModuleOp module, Symbols symbols, bool runsBriefly = false);

  llvm::Expected<void *> lookup(StringRef name);

private:
  /// Why linking failed, which a failed lookup does not say. It must outlive
  /// the engine, which writes it.
  std::string linkError;
  std::unique_ptr<llvm::orc::LLJIT> engine;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_JIT_H

//===- Jit.h - Machine code for a lowered module ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_JIT_H
#define QGRAPH_LIB_EXECUTION_JIT_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <vector>

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace mlir::qgraph {

class Jit {
public:
  using Symbols = ArrayRef<std::pair<std::string, void *>>;

  /// Compiles a stage 5 module for this CPU, lowering it in place. It is linked
  /// against the CPU runtime and `symbols`.
  static FailureOr<std::unique_ptr<Jit>>
  compile(ModuleOp module, Symbols symbols, bool runsBriefly = false);
  ~Jit();

  llvm::Expected<void *> lookup(StringRef name);

private:
  Jit();
  std::unique_ptr<llvm::orc::LLJIT> engine;
  /// Why linking failed, which a failed lookup does not say.
  std::string linkError;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_JIT_H

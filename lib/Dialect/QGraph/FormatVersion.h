//===- FormatVersion.h - The version of stored IR ---------------*- C++ -*-===//

#ifndef QGRAPH_LIB_DIALECT_QGRAPH_FORMATVERSION_H
#define QGRAPH_LIB_DIALECT_QGRAPH_FORMATVERSION_H

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

/// Raise this, and add a migration, when stored IR changes its meaning.
constexpr int64_t kFormatVersion = 1;

/// Records the version in a module, so that text carries it too.
void stampFormatVersion(ModuleOp module);

/// Whether `op` is a module at one of the stages 0 to 4.
bool isBeforeLowering(Operation *op);

LogicalResult verifyFormatVersion(function_ref<InFlightDiagnostic()> emitError,
                                  int64_t version);

/// Writes the version into bytecode, and refuses one that is too new.
struct VersionedBytecodeInterface : BytecodeDialectInterface {
  explicit VersionedBytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}
  void writeVersion(DialectBytecodeWriter &writer) const override;
  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_DIALECT_QGRAPH_FORMATVERSION_H

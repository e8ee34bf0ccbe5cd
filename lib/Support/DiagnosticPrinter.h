//===- DiagnosticPrinter.h - Diagnostics of readable size -------*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_DIAGNOSTICPRINTER_H
#define QGRAPH_LIB_SUPPORT_DIAGNOSTICPRINTER_H

#include "Support/ModelSource.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/MLIRContext.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::qgraph {

/// Prints diagnostics to stderr as mlir-opt does, but cuts long messages and
/// source lines: one line of a model can hold megabytes of weights.
class DiagnosticPrinter {
public:
  explicit DiagnosticPrinter(const ModelSource &source);

  /// Takes over the diagnostics of `context`, which this object must outlive.
  /// Those that `filter` rejects go to the handlers registered before.
  void attach(MLIRContext &context,
              std::function<bool(Diagnostic &)> filter = nullptr);

private:
  /// Makes the protected overloads of `emitDiagnostic` public.
  struct Handler : SourceMgrDiagnosticHandler {
    using SourceMgrDiagnosticHandler::emitDiagnostic;
    using SourceMgrDiagnosticHandler::SourceMgrDiagnosticHandler;
  };

  void hideSpecialFiles(Location loc);

  llvm::StringSet<> seenFiles;
  llvm::SourceMgr sources;
  /// A handler must be registered with a context that outlives it, which the
  /// contexts passed to `attach` do not.
  MLIRContext owner{MLIRContext::Threading::DISABLED};
  Handler handler{sources, &owner};
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_DIAGNOSTICPRINTER_H

//===- DiagnosticPrinter.h - Diagnostics of readable size -------*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_DIAGNOSTICPRINTER_H
#define QGRAPH_LIB_SUPPORT_DIAGNOSTICPRINTER_H

#include "Support/ModelSource.h"
#include "mlir/IR/Diagnostics.h"

namespace mlir::qgraph {

/// Prints diagnostics to stderr as mlir-opt does, but cuts long messages and
/// source lines: one line of a model can hold megabytes of weights.
class DiagnosticPrinter {
public:
  explicit DiagnosticPrinter(const ModelSource &source);
  ~DiagnosticPrinter();

  /// Takes over the diagnostics of `context`, which this object must outlive.
  /// Those that `filter` rejects go to the handlers registered before.
  void attach(MLIRContext &context,
              std::function<bool(Diagnostic &)> filter = nullptr);

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_DIAGNOSTICPRINTER_H

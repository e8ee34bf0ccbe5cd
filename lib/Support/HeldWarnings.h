//===- HeldWarnings.h - Warnings of work that may be discarded --*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_HELDWARNINGS_H
#define QGRAPH_LIB_SUPPORT_HELDWARNINGS_H

#include "mlir/IR/Diagnostics.h"

namespace mlir::qgraph {

/// Keeps back the warnings that this thread emits while it lives.
class HeldWarnings {
public:
  using List = std::vector<std::pair<Location, std::string>>;

  explicit HeldWarnings(MLIRContext *context);
  List take() { return std::move(warnings); }

private:
  List warnings;
  ScopedDiagnosticHandler handler;
};

void emitWarnings(const HeldWarnings::List &warnings);

/// Keeps back the errors of work that may fail without harm.
class HeldErrors {
public:
  explicit HeldErrors(MLIRContext *context);
  const std::string &getFirst() const { return first; }

private:
  std::string first;
  ScopedDiagnosticHandler handler;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_HELDWARNINGS_H

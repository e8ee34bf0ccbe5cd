//===- HeldWarnings.cpp - Warnings of work that may be discarded ----------===//

#include "Support/HeldWarnings.h"
#include "llvm/Support/Threading.h"

namespace mlir::qgraph {

HeldWarnings::HeldWarnings(MLIRContext *context)
    : handler(context, [this,
                        owner = llvm::get_threadid()](Diagnostic &diagnostic) {
        if (owner != llvm::get_threadid() ||
            diagnostic.getSeverity() != DiagnosticSeverity::Warning)
          return failure();
        warnings.emplace_back(diagnostic.getLocation(), diagnostic.str());
        return success();
      }) {}

void emitWarnings(const HeldWarnings::List &warnings) {
  for (const auto &[loc, text] : warnings)
    emitWarning(loc, text);
}

HeldErrors::HeldErrors(MLIRContext *context)
    : handler(context,
              [this, owner = llvm::get_threadid()](Diagnostic &diagnostic) {
                if (owner != llvm::get_threadid() ||
                    diagnostic.getSeverity() != DiagnosticSeverity::Error)
                  return failure();
                if (first.empty())
                  first = diagnostic.str();
                return success();
              }) {}

} // namespace mlir::qgraph

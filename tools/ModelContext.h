//===- ModelContext.h - A context in which a tool reads a model -*- C++ -*-===//

#ifndef QGRAPH_TOOLS_MODELCONTEXT_H
#define QGRAPH_TOOLS_MODELCONTEXT_H

#include "Support/DiagnosticPrinter.h"
#include "mlir/InitAllDialects.h"
#include "qgraph/Registration.h"

namespace mlir::qgraph {

/// Has every dialect, and prints diagnostics with the lines of `source`, which
/// must outlive it.
struct ModelContext {
  explicit ModelContext(const ModelSource &source) : printer(source) {
    DialectRegistry registry;
    registerAllDialects(registry);
    registerQGraph(registry);
    context.appendDialectRegistry(registry);
    printer.attach(context);
  }

  DiagnosticPrinter printer;
  MLIRContext context;
};

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_MODELCONTEXT_H

//===- Tool.h - What the command-line tools share ---------------*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_TOOL_H
#define QGRAPH_LIB_SUPPORT_TOOL_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace mlir::qgraph {

/// A failure whose message is already out, as an MLIR diagnostic.
llvm::Error makeReportedError();

/// Sets up the process, calls `body`, and prints its error. Returns the exit
/// status: 0, or 1 for any failure, including one to write to stdout.
int runTool(int argc, char **argv, StringRef name,
            function_ref<llvm::Error()> body);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_TOOL_H

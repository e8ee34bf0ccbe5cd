//===- Tool.h - What the command-line tools share ---------------*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_TOOL_H
#define QGRAPH_LIB_SUPPORT_TOOL_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::qgraph {

/// A failure whose message is already out, as an MLIR diagnostic.
llvm::Error makeReportedError();

/// Sets up the process, calls `body`, and prints its error. Returns the exit
/// status: 0, or 1 for any failure, including one to write to stdout.
int runTool(int argc, char **argv, StringRef name,
            function_ref<llvm::Error()> body);

/// Such as `11.7 MB`.
inline std::string formatBytes(int64_t bytes) {
  if (bytes < 1000)
    return std::to_string(bytes) + " bytes";
  return bytes < 1'000'000 ? llvm::formatv("{0:f1} kB", double(bytes) / 1e3)
                           : llvm::formatv("{0:f1} MB", double(bytes) / 1e6);
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_TOOL_H

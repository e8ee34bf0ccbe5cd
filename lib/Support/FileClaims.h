//===- FileClaims.h - Keeping outputs off inputs ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_FILECLAIMS_H
#define QGRAPH_LIB_SUPPORT_FILECLAIMS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace mlir::qgraph {

/// The files or folders that one option reads, or that it replaces.
struct FileClaim {
  /// Such as "the samples" for an input, and "save-recipe" for an output.
  StringRef role;
  /// An empty one is skipped, and `-` is standard input or output.
  std::vector<std::string> paths;
  bool isOutput = false;
};

inline FileClaim reading(StringRef what, std::vector<std::string> paths) {
  return {what, std::move(paths), /*isOutput=*/false};
}
inline FileClaim writing(StringRef option, std::vector<std::string> paths) {
  return {option, std::move(paths), /*isOutput=*/true};
}

/// From now on, `claimFiles` remembers what it is told, so that a tool and all
/// of its passes are checked against each other. `runTool` calls this.
void rememberFileClaims();

/// Fails if an output is also an input or another option's output, by whatever
/// path or link. Comes before anything is written.
llvm::Error claimFiles(ArrayRef<FileClaim> claims);

/// For `Pass::initialize`, which runs for all passes before the first starts.
LogicalResult claimFiles(MLIRContext *context, ArrayRef<FileClaim> claims);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_FILECLAIMS_H

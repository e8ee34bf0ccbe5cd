//===- Spool.h - Bytes that wait to be written ------------------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_SPOOL_H
#define QGRAPH_TOOLS_QUANT_RUN_SPOOL_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::qgraph {

/// Collects bytes in memory, and in a nameless temporary file once they are
/// many. Tensor files store one result after another, but each sample adds to
/// every result.
class Spool {
public:
  Spool() = default;
  Spool(Spool &&) = default;

  llvm::Error append(StringRef bytes);
  /// Passes on everything appended, in pieces that never split an element.
  llvm::Error replay(function_ref<void(StringRef)> consume) const;

private:
  std::error_code spill(StringRef bytes);

  std::unique_ptr<llvm::raw_fd_ostream> file;
  int descriptor = -1;
  /// What follows the contents of the file.
  std::string pending;
};

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_SPOOL_H

//===- OutputFolder.h - Files that are replaced together --------*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_OUTPUTFOLDER_H
#define QGRAPH_LIB_SUPPORT_OUTPUTFOLDER_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <functional>
#include <vector>

namespace mlir::qgraph {

struct FolderEntry {
  std::string name;
  /// The contents are these, one after another.
  std::vector<StringRef> pieces;
  /// Writes what follows the pieces, so that it need not fit in memory.
  std::function<llvm::Error(raw_ostream &)> stream = nullptr;
};

/// Puts `files` into the folder `path`, which is created if need be, and keeps
/// its other files except `stale`. That takes one step, an exchange of folders.
/// Where that is impossible, the files are renamed in one by one, once all are
/// written, and a failure puts the old ones back.
llvm::Error writeFolder(StringRef path, ArrayRef<FolderEntry> files,
                        ArrayRef<std::string> stale = {});

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_OUTPUTFOLDER_H

//===- ResultFolder.h - A file for each sample ------------------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_RESULTFOLDER_H
#define QGRAPH_TOOLS_QUANT_RUN_RESULTFOLDER_H

#include "ResultSink.h"

namespace mlir::qgraph {

/// Whether `--output=path` means a folder.
bool isResultFolder(StringRef path);

/// The paths of the files that earlier runs have left in that folder.
std::vector<std::string> listEarlierResults(StringRef path);

/// Writes `sample0000.npz` and so on, which take the place of an earlier run's
/// at `commit`. A signal before that removes them. Only one exists at a time.
llvm::Expected<std::unique_ptr<ResultSink>>
createFolderWriter(StringRef path, ArrayRef<std::string> names,
                   size_t numSamples);

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_RESULTFOLDER_H

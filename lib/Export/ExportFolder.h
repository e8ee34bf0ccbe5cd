//===- ExportFolder.h - The folder that an export writes --------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXPORT_EXPORTFOLDER_H
#define QGRAPH_LIB_EXPORT_EXPORTFOLDER_H

#include "Formats/Checkpoints/CompressedWriter.h"
#include "Formats/Checkpoints/ModelFolder.h"

namespace mlir::qgraph {

/// Fails if exporting from `source` to `path` would replace an input, or any
/// file that is not as an earlier export left it.
llvm::Error checkExportFolder(StringRef source, StringRef path);

/// Checks the same, and then writes the weights, the config and copies of the
/// source's other files.
llvm::Error writeExportFolder(StringRef source, StringRef path,
                              const ModelConfig &config,
                              const CompressedWriter &writer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXPORT_EXPORTFOLDER_H

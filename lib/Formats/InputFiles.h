//===- InputFiles.h - The files that a path stands for ----------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_INPUTFILES_H
#define QGRAPH_LIB_FORMATS_INPUTFILES_H

#include "mlir/Support/LLVM.h"

#include <string>
#include <vector>

namespace mlir::qgraph {

/// `path`, and the tensor files in it if it is a folder. Whatever is wrong with
/// it is left for its reader to report.
std::vector<std::string> listSampleFiles(StringRef path);

/// The same, with a checkpoint's index, its shards and its configs.
std::vector<std::string> listCheckpointFiles(StringRef path);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_INPUTFILES_H

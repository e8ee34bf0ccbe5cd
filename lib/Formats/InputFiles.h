//===- InputFiles.h - The files that a path stands for ----------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_INPUTFILES_H
#define QGRAPH_LIB_FORMATS_INPUTFILES_H

#include "mlir/Support/LLVM.h"

#include <string>
#include <vector>

namespace mlir::qgraph {

/// The folder named `function` inside `path` if there is one, else `path`.
std::string getSamplesOf(StringRef function, StringRef path);

/// `path`, and if it is a folder, the tensor files in it and in its folders.
/// Whatever is wrong with it is left for its reader to report.
std::vector<std::string> listSampleFiles(StringRef path);

/// `path`, with a checkpoint's tensor files, its index and its configs.
std::vector<std::string> listCheckpointFiles(StringRef path);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_INPUTFILES_H

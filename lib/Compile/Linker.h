//===- Linker.h - Objects and the runtime as one library --------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_LINKER_H
#define QGRAPH_LIB_COMPILE_LINKER_H

#include "Lowering/Calls/Program.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::qgraph {

/// The path of the C compiler `requested`, or of the system's if that is empty.
llvm::Expected<std::string> findLinker(StringRef requested);

/// What a model is linked with.
struct Runtime {
  std::unique_ptr<llvm::MemoryBuffer> archive;
  /// Flags for every link, and the libraries of a whole one.
  std::vector<std::string> flags, libraries;
};

llvm::Expected<Runtime> findRuntime(const Program &program);

// Each returns the contents of a library that holds `objects` and its own copy
// of the runtime, and has no global definition but `exports`.

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
linkShared(StringRef linker, const Runtime &runtime, StringRef fileName,
           ArrayRef<std::unique_ptr<llvm::MemoryBuffer>> objects,
           ArrayRef<std::string> exports);

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
linkStatic(StringRef linker, const Runtime &runtime, StringRef fileName,
           ArrayRef<std::unique_ptr<llvm::MemoryBuffer>> objects,
           ArrayRef<std::string> exports);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_LINKER_H

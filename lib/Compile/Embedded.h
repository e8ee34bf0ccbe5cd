//===- Embedded.h - Files that quant-compile carries ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_EMBEDDED_H
#define QGRAPH_LIB_COMPILE_EMBEDDED_H

#include "llvm/ADT/StringRef.h"

namespace mlir::qgraph {

/// libqrt_cpu.a
llvm::StringRef getRuntimeArchive();
/// Model.h.in
llvm::StringRef getHeaderTemplate();
/// What the header says of each function.
llvm::StringRef getFunctionTemplate();
/// What the header of a library for a GPU has in addition.
llvm::StringRef getStreamTemplate();
/// qrt/dltensor.h
llvm::StringRef getDlTensorHeader();

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_EMBEDDED_H

//===- Header.h - The C header of a compiled model --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_HEADER_H
#define QGRAPH_LIB_COMPILE_HEADER_H

#include "Compile/Library.h"

namespace mlir::qgraph {

std::string writeHeader(const Library &library);
/// Whether `text` starts with the banner of `writeHeader`.
bool isGeneratedHeader(StringRef name, StringRef text);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_HEADER_H

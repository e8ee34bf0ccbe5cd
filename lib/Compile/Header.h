//===- Header.h - The C header of a compiled model --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_HEADER_H
#define QGRAPH_LIB_COMPILE_HEADER_H

#include "Targets/Program.h"

namespace mlir::qgraph {

std::string writeHeader(StringRef name, const Program &program);
/// Whether `text` starts with the banner of `writeHeader`.
bool isGeneratedHeader(StringRef name, StringRef text);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_HEADER_H

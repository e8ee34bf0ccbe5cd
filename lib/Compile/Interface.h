//===- Interface.h - The functions that a library exports -------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_INTERFACE_H
#define QGRAPH_LIB_COMPILE_INTERFACE_H

#include "Compile/Cpu.h"
#include "Compile/Library.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::qgraph {

/// The functions that the library's header declares.
std::vector<std::string> getExportedSymbols(const Library &library);

/// An object that defines them, with the library's qrt::deploy::Description.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
compileInterface(const Library &library, ArrayRef<Cpu> cpus, uint64_t checksum);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_INTERFACE_H

//===- Interface.h - The functions that a library exports -------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_INTERFACE_H
#define QGRAPH_LIB_COMPILE_INTERFACE_H

#include "Compile/Cpu.h"
#include "Targets/Program.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::qgraph {

/// The functions that Model.h.in declares.
std::vector<std::string> getExportedSymbols(StringRef name,
                                            const Program &program);

/// An object that defines them, with the program's qrt::deploy::Description.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
compileInterface(StringRef name, const Program &program, ArrayRef<Cpu> cpus,
                 uint64_t checksum);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_INTERFACE_H

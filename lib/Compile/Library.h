//===- Library.h - What a compiled library holds ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_LIBRARY_H
#define QGRAPH_LIB_COMPILE_LIBRARY_H

#include "Compile/Cpu.h"
#include "Lowering/Calls/Program.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::qgraph {

struct LibraryFunction {
  /// Starts the C names that belong to this function: the library's name, and
  /// its own too if there are several.
  std::string prefix;
  Program program;
};

struct Library {
  bool runsOnGpu() const { return functions.front().program.runsOnGpu(); }

  std::string name;
  std::vector<LibraryFunction> functions;
};

/// The library's C header.
std::string writeHeader(const Library &library);
/// Whether `text` starts with the banner of `writeHeader`.
bool isGeneratedHeader(StringRef name, StringRef text);

/// The functions that the header declares.
std::vector<std::string> getExportedSymbols(const Library &library);
/// An object that defines them, with the library's qrt::deploy::Description.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
compileInterface(const Library &library, ArrayRef<Cpu> cpus, uint64_t checksum);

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

#endif // QGRAPH_LIB_COMPILE_LIBRARY_H

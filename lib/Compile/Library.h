//===- Library.h - What a compiled library holds ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_LIBRARY_H
#define QGRAPH_LIB_COMPILE_LIBRARY_H

#include "Lowering/Calls/Program.h"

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

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_LIBRARY_H

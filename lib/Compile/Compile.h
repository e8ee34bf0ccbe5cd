//===- Compile.h - A model as a library, a header and weights ---*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_COMPILE_H
#define QGRAPH_LIB_COMPILE_COMPILE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace mlir::qgraph {

struct CompileOptions {
  /// The prefix of the symbols, and the stem of the files.
  std::string name;
  /// Empty picks `main` if there is one, else every public function.
  std::vector<std::string> entries;
  /// `portable`, `native` or one of LLVM's names.
  std::string cpu;
  /// The C compiler that links. Empty looks for one.
  std::string linker;
  bool isStatic = false;
  std::string target = "cpu";
  /// Whether weights that were never bound may be inputs of the library.
  bool takesWeights = false;
};

/// Writes the three files into `folder`. `module` is at any stage. Its
/// faults are reported as MLIR diagnostics.
llvm::Error compileModel(ModuleOp module, const CompileOptions &options,
                         StringRef folder);

/// Whether `name` can prefix symbols and name a library and a header.
llvm::Error checkModelName(StringRef name);
/// A name that passes that check, from the stem of `path`.
std::string getDefaultModelName(StringRef path);

/// Ends of identifiers, one for each of `names`, that differ in upper case too.
std::vector<std::string> getIdentifiers(ArrayRef<std::string> names);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_COMPILE_H

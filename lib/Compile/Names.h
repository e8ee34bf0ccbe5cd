//===- Names.h - Names of a model as C identifiers --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_NAMES_H
#define QGRAPH_LIB_COMPILE_NAMES_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace mlir::qgraph {

/// Whether `name` can prefix symbols and name a library and a header.
llvm::Error checkModelName(StringRef name);
/// A name that passes that check, from the stem of `path`.
std::string getDefaultModelName(StringRef path);

/// Ends of identifiers, one for each of `names`, that differ in upper case too.
std::vector<std::string> getIdentifiers(ArrayRef<std::string> names);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_NAMES_H

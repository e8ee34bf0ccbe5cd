//===- Json.h - Parsing JSON that may be damaged ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_JSON_H
#define QGRAPH_LIB_FORMATS_TENSORS_JSON_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/JSON.h"

namespace mlir::qgraph {

/// LLVM's parser recurses without a limit, so this must run before it. Returns
/// the depth of brackets at the end, or as soon as it leaves [0, limit].
int scanJsonDepth(StringRef text, int limit);

/// Takes Python's `Infinity`, and its `NaN` as null. Messages call the text
/// `what`.
llvm::Expected<llvm::json::Object> parseJsonObject(StringRef text,
                                                   StringRef what);

/// Messages name the file.
llvm::Expected<llvm::json::Object> readJsonObject(StringRef path);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_JSON_H

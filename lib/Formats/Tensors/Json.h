//===- Json.h - Parsing JSON that may be damaged ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_JSON_H
#define QGRAPH_LIB_FORMATS_TENSORS_JSON_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/JSON.h"

namespace mlir::qgraph {

/// Removes a whole string with its quotes, or else one character, from the
/// front of `text`, which is not empty. So brackets in strings are never seen.
StringRef takeJsonPiece(StringRef &text);

/// LLVM's parser recurses without a limit, so this must run before it. Returns
/// the depth of brackets at the end, or as soon as it leaves [0, limit].
int scanJsonDepth(StringRef text, int limit);

/// Takes Python's `Infinity`, and its `NaN` as null. Messages call the text
/// `what`.
llvm::Expected<llvm::json::Object> parseJsonObject(StringRef text,
                                                   StringRef what);

/// Messages name the file. `text`, if given, receives its contents.
llvm::Expected<llvm::json::Object> readJsonObject(StringRef path,
                                                  std::string *text = nullptr);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_JSON_H

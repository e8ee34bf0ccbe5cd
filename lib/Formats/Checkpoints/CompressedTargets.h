//===- CompressedTargets.h - The layers of a config group -------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_COMPRESSEDTARGETS_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_COMPRESSEDTARGETS_H

#include "Formats/Tensors/Json.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Regex.h"

namespace mlir::qgraph {

/// Matches layers against the `targets` of compressed-tensors, which are names,
/// Python's regular expressions and classes of modules.
class TargetMatcher {
public:
  /// Loaders prefer the later of these.
  enum class Match { None, Class, Pattern };

  static bool names(const llvm::json::Object &group, StringRef layer);
  /// For a group that does not name the layer. Nothing if the answer depends on
  /// an expression that cannot be evaluated.
  std::optional<Match> match(const llvm::json::Object &group, StringRef layer);

private:
  llvm::StringMap<std::shared_ptr<llvm::Regex>> compiled;
};

/// The targets to write for each list of modules. No two lists share a target.
std::vector<llvm::json::Array>
chooseTargets(ArrayRef<std::vector<std::string>> lists);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_COMPRESSEDTARGETS_H

//===- ConfigKeys.h - What a config may ask for -----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_CONFIGKEYS_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_CONFIGKEYS_H

#include "Formats/Checkpoints/Checkpoint.h"

namespace mlir::qgraph {

struct ConfigProblem {
  std::string message;
  /// What a user of --quant-bind-weights can do about it.
  std::string advice;
};

/// Finds a key of the checkpoint's configs that calls for another graph than
/// the float model's, or, unless `allowsUnknown`, one that no known writer has.
/// A key that is null, false, zero or empty does not count.
std::optional<ConfigProblem> findConfigProblem(const Checkpoint &checkpoint,
                                               bool allowsUnknown = false);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_CONFIGKEYS_H

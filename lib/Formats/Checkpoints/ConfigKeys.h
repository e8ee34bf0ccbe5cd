//===- ConfigKeys.h - What a config may ask for -----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_CONFIGKEYS_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_CONFIGKEYS_H

#include "Formats/Checkpoints/Checkpoint.h"

namespace mlir::qgraph {

/// Fails if a config of the checkpoint sets a key that calls for another graph
/// than the float model's, or, unless `allowsUnknown`, one that no known writer
/// has. A key is set unless it is null, false, zero or empty.
llvm::Error checkConfigKeys(const Checkpoint &checkpoint,
                            bool allowsUnknown = false);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_CONFIGKEYS_H

//===- Overrides.h - Settings that differ between layers --------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_OVERRIDES_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_OVERRIDES_H

#include "Formats/Checkpoints/PackedLayer.h"

namespace mlir::qgraph {

/// Whether the config has GPTQModel's `dynamic` or auto-round's `extra_config`.
/// They select layers by Python's regular expressions, but shapes tell as much.
bool hasOverrides(const PackedLayer &layer);

/// The size of the groups of a layer whose shape is complete, and which has
/// `numGroups` of them. `usual` is the size for the whole model.
llvm::Expected<int64_t> findGroupSize(const PackedLayer &layer, int64_t usual,
                                      int64_t numGroups);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_OVERRIDES_H

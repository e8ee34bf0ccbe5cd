//===- Targets.h - Finding a target, and asking what it can run -*- C++ -*-===//

#ifndef QGRAPH_LIB_TARGETS_TARGETS_H
#define QGRAPH_LIB_TARGETS_TARGETS_H

#include "qgraph/Target.h"

namespace mlir::qgraph {

/// Reports an unknown name, and returns null.
const Target *findTarget(ModuleOp module, StringRef name);

/// Reports every kernel that the target cannot run, not just the first.
LogicalResult checkKernels(ModuleOp module, const Target &target);

/// Applies the reference lowerings, and brings what they give into kernel form.
LogicalResult lowerForeignOps(ModuleOp module,
                              Target::PipelineRunner runPipeline);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TARGETS_TARGETS_H

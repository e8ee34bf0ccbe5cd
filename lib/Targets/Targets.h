//===- Targets.h - Finding a target, and asking what it can run -*- C++ -*-===//

#ifndef QGRAPH_LIB_TARGETS_TARGETS_H
#define QGRAPH_LIB_TARGETS_TARGETS_H

#include "qgraph/Target.h"

namespace mlir::qgraph {

/// Has a pass load the dialects of every target that its context knows.
void getTargetDialects(DialectRegistry &registry);

/// Reports an unknown name, and returns null.
const Target *findTarget(ModuleOp module, StringRef name);

/// The target that must accept every kernel: the CPU if `fallback` names it and
/// `name` is an accelerator, else that of `name`. Null after an error.
const Target *findJudge(ModuleOp module, StringRef name, StringRef fallback);

/// The name of the kernel's layer, else of its op.
StringRef getKernelName(Operation *kernel);

/// A copy in Q/DQ form, with stand-ins for missing ranges and elided weights.
/// Null after an error.
OwningOpRef<ModuleOp> convertCopy(ModuleOp annotated);

/// Prints where the target would run each layer, and then its copies.
LogicalResult printPlacement(raw_ostream &os, ModuleOp module, StringRef name);
/// Prints how often a run copies between the host and an accelerator.
void printCopies(raw_ostream &os, ModuleOp lowered);

/// Reports every kernel that the target cannot run, not just the first.
LogicalResult checkKernels(ModuleOp module, const Target &target);

/// Applies the reference lowerings, and brings what they give into kernel form.
LogicalResult lowerForeignOps(ModuleOp module,
                              Target::PipelineRunner runPipeline);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TARGETS_TARGETS_H

//===- Targets.h - Finding a target, and asking what it can run -*- C++ -*-===//

#ifndef QGRAPH_LIB_TARGETS_TARGETS_H
#define QGRAPH_LIB_TARGETS_TARGETS_H

#include "Fuse/Fuse.h"
#include "qgraph/Dialect/QKernel.h"
#include "qgraph/Target.h"

namespace mlir::qgraph {

/// Has a pass load the dialects of every target that its context knows.
void getTargetDialects(DialectRegistry &registry);

/// Reports an unknown name, and returns null.
const Target *findTarget(ModuleOp module, StringRef name);

/// The target that must accept every op: the CPU if `fallback` names it and
/// `name` is an accelerator, else that of `name`. Null after an error.
const Target *findTargetOfLastResort(ModuleOp module, StringRef name,
                                     StringRef fallback);

/// The name of the op's layer, else its own.
StringRef getOpName(Operation *op);

bool isElidedConstant(Operation *op);

/// Targets speak of kernel ops, but must answer before calibration. This gives
/// a copy of `module` the stages that it has yet to have, with stand-ins for
/// missing ranges and elided weights. Null after an error.
OwningOpRef<ModuleOp> previewKernelForm(ModuleOp module,
                                        UnfitLayers *unfit = nullptr);

/// Prints where the target would run each layer, and then its copies.
LogicalResult printPlacement(raw_ostream &os, ModuleOp module, StringRef name);
/// Prints how often a run copies between the host and an accelerator.
LogicalResult printCopies(raw_ostream &os, ModuleOp lowered);

/// Reports every op that the target cannot run, not just the first.
LogicalResult checkOps(ModuleOp module, const Target &target);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TARGETS_TARGETS_H

//===- Prepare.h - Stage 0: one form for float models -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_PREPARE_PREPARE_H
#define QGRAPH_LIB_PREPARE_PREPARE_H

#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Target.h"

namespace mlir::qgraph {

using PipelineRunner = Target::PipelineRunner;

/// Lets a pass that changes nothing read the layers of `module`. A model that
/// has had a stage is read as it stands, and a source model as a prepared copy.
LogicalResult readPrepared(ModuleOp module, PipelineRunner runPipeline,
                           function_ref<LogicalResult(ModuleOp)> read);

/// Folds batch norm, bias and scaling into convolutions and linear layers, and
/// leaves each product with a zero or per-channel init.
void foldAffineChains(ModuleOp module);

/// These give layers the one spelling that the matchers know. The first also
/// simplifies.
void normalizeSpellings(ModuleOp module);
void raiseFlatGathers(ModuleOp module);
void raiseExperts(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_PREPARE_PREPARE_H

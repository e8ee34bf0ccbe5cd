//===- Transforms.h - Rewrites that the stages are made of ------*- C++ -*-===//

#ifndef QGRAPH_LIB_TRANSFORMS_TRANSFORMS_H
#define QGRAPH_LIB_TRANSFORMS_TRANSFORMS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "qgraph/Target.h"

namespace mlir::qgraph {

using PipelineRunner = Target::PipelineRunner;

/// Reports a tensor too large to hold, before any stage tries to.
LogicalResult verifySizeLimits(ModuleOp module);

/// Asserts what the ops assume of dynamic sizes. Upstream leaves a mismatch
/// undefined, and its canonicalization erases the evidence.
void assertDynamicSizes(ModuleOp module);

/// Stage 0.
LogicalResult prepare(ModuleOp module, PipelineRunner runPipeline);
/// Adds the dialects that stage 0 may create.
void getPrepareDialects(DialectRegistry &registry);
/// Stage 3.
LogicalResult convert(ModuleOp module);

/// Stage 4. Returns the layers whose quantization fits no integer kernel, and
/// which run in f32, by name and location.
SmallVector<std::pair<std::string, Location>> fuse(ModuleOp module);
/// The same, with a warning for each of those layers.
void fuseAndWarn(ModuleOp module);

/// Canonicalizes together with `patterns`, resolves shape queries, and removes
/// common and dead code.
void simplify(Operation *root, RewritePatternSet patterns);
void simplify(Operation *root);
/// Only CSE. Returns whether it changed anything.
bool mergeDuplicates(Operation *root);
/// Replaces each annotation with its input.
void dropAnnotations(Operation *root);

/// Makes integers of the arguments and results marked `qgraph.quantized`.
LogicalResult quantizeBorders(ModuleOp module);
/// Gives `function` the type that it had before that, and keeps its roundings.
void restoreFloatBorders(func::FuncOp function, FunctionType type);

/// Folds batch norm, bias and scaling into convolutions and linear layers, and
/// leaves each product with a zero or per-channel init.
void foldAffineChains(ModuleOp module);

/// These give layers the one spelling that the matchers know.
void populateSpellingPatterns(RewritePatternSet &patterns);
void raiseFlatGathers(ModuleOp module);
void raiseExperts(ModuleOp module);

/// Sinks channels-first transposes until they cancel.
void populateLayoutPatterns(RewritePatternSet &patterns);

/// Moves quantize ops towards their kernels, and drops those that change
/// nothing.
void populateRequantizePatterns(RewritePatternSet &patterns);
/// Moves residual adds, clamps and quantize ops into the kernel before them.
void populateEpiloguePatterns(RewritePatternSet &patterns);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TRANSFORMS_TRANSFORMS_H

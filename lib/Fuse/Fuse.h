//===- Fuse.h - Stage 4: layers to kernel ops -------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FUSE_FUSE_H
#define QGRAPH_LIB_FUSE_FUSE_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Action.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

/// Building the kernel op of one layer. MLIR's debug tools can log these, or
/// skip some to find the layer whose kernel is wrong.
struct FuseLayerAction : tracing::ActionImpl<FuseLayerAction> {
  using ActionImpl::ActionImpl;
  static constexpr StringLiteral tag = "qgraph-fuse-layer";
};

inline bool isKernelOp(Operation *op) {
  return isa_and_nonnull<qkernel::QKernelDialect>(op->getDialect());
}

/// The layers whose quantization fits no integer kernel, and which run in f32,
/// by name and location.
using UnfitLayers = SmallVector<std::pair<std::string, Location>>;

FailureOr<UnfitLayers> fuse(ModuleOp module);

/// Whether `module` holds kernel ops, and no quantized product that lacks one.
bool isInKernelForm(ModuleOp module);

/// Sinks channels-first transposes until they cancel.
void populateLayoutPatterns(RewritePatternSet &patterns);

/// Moves quantize ops towards their kernels, and drops those that change
/// nothing.
void populateRequantizePatterns(RewritePatternSet &patterns);
/// Moves residual adds, clamps and quantize ops into the kernel before them.
void populateEpiloguePatterns(RewritePatternSet &patterns);

/// Marks a kernel whose clamp turns NaN into its lower bound. Only the CPU
/// runtime can do that, so the mark lasts only through its stage 5.
constexpr StringLiteral kNanToMinAttr = "qcall.nan_to_min";

/// A kernel's own clamp keeps NaN. One that does not is fused only where there
/// can be none, or, if `mayMark`, with kNanToMinAttr.
LogicalResult fuseClamp(linalg::LinalgOp op, RewriterBase &rewriter,
                        bool mayMark);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FUSE_FUSE_H

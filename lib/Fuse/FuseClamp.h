//===- FuseClamp.h - Moving a clamp into the kernel before it ---*- C++ -*-===//

#ifndef QGRAPH_LIB_FUSE_FUSECLAMP_H
#define QGRAPH_LIB_FUSE_FUSECLAMP_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qgraph {

/// Marks a kernel whose clamp turns NaN into its lower bound. Only the CPU
/// runtime can do that, so the mark lasts only through its stage 5.
constexpr StringLiteral kNanToMinAttr = "qcall.nan_to_min";

/// A kernel's own clamp keeps NaN. One that does not is fused only where there
/// can be none, or, if `mayMark`, with kNanToMinAttr.
LogicalResult fuseClamp(linalg::LinalgOp op, RewriterBase &rewriter,
                        bool mayMark);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FUSE_FUSECLAMP_H

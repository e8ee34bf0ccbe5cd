//===- Kernels.h - Asking kernel ops about themselves -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_KERNELS_KERNELS_H
#define QGRAPH_LIB_LOWERING_KERNELS_KERNELS_H

#include "qgraph/Dialect/QCall.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

/// The host function that qkernel.observe calls:
/// qrt_status(qrt_context *, int64_t site, const qrt_tensor *).
constexpr StringLiteral kObserveSymbol = "qgraph_observe";

/// Gives qcall::KernelOpInterface to the qkernel ops and the conversions.
void registerKernelModels(DialectRegistry &registry);

/// Why `op` cannot be expanded. Nothing if it can, or if it is no kernel.
std::optional<std::string> whyNotExpandable(Operation *op);
/// Reports the first kernel whose operands allow no expansion and no call.
LogicalResult verifyKernelsAreUsable(Operation *root);

/// Empty if `op` is no kernel, or has none.
qcall::Weights getKernelWeights(Operation *op);
/// The first of those matrices if it is packed, else null.
ReconstructOp getPackedWeight(Operation *op);
/// Those of a kernel's integer operands and result.
SmallVector<qkernel::EncodingAttr> getEncodings(Operation *kernel);

/// Replaces a kernel with its reference, to which the runtimes are held.
void expandKernel(Operation *kernel);
/// Expands the qgraph ops, but for those for which `isKept` holds.
void expandConversions(Operation *root,
                       function_ref<bool(Operation *)> isKept = nullptr);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_KERNELS_KERNELS_H

//===- Accelerators.h - Devices that run only some layers -------*- C++ -*-===//
//
// An accelerator runs quantized layers with weights on its vendor's kernels.
// The rest of a model stays on the host.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_TARGETS_OFFLOAD_ACCELERATORS_H
#define QGRAPH_LIB_TARGETS_OFFLOAD_ACCELERATORS_H

#include "qgraph/Target.h"

namespace mlir::qgraph {

struct Accelerator {
  /// Of the target, and in the runtime's prefix.
  StringLiteral name;
  TargetConstraints constraints;
  /// Why the vendor has no kernel for a layer with signed 8-bit or packed
  /// operands, or nothing if it has one.
  std::optional<std::string> (*whyUnsupported)(Operation *layer);
  /// The widths of codes that its kernels read.
  ArrayRef<int32_t> widths;
  /// Whether it runs qgraph.weight_quantize, which is otherwise left to the
  /// host.
  bool quantizesWeights = false;

  /// Why a kernel that belongs on the device cannot run there. Nothing if it
  /// can, or if it belongs on the host.
  std::optional<std::string> whyRejected(Operation *kernel) const;
  bool runs(Operation *kernel) const;
  /// Remarks on each layer that is rejected, or whose codes are widened.
  void remarkOnLayers(ModuleOp module) const;
};

/// Why int32 might not hold a kernel's sums of 8-bit products, or nothing.
std::optional<std::string> whyTooDeep(Operation *kernel);

ArrayRef<Accelerator> getAccelerators();
/// In any letter case. Null if the target is no accelerator.
const Accelerator *findAccelerator(StringRef target);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TARGETS_OFFLOAD_ACCELERATORS_H

//===- Rescaling.h - Moving scales between tensors and weights --*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_RESCALING_H
#define QGRAPH_LIB_ALGORITHMS_RESCALING_H

#include "Algorithms/Chains.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

/// Divides each channel that the readers read, and multiplies their weights.
/// Without a source to take the division, they must read one tensor.
struct Rescaling : Chain {
  std::vector<float> scales;
};

/// Also records them in the module. Its layers must be found again afterwards.
void rescale(ModuleOp module, ArrayRef<Rescaling> rescalings);

/// Does to `floats` what `rescaled` has recorded and it has not, as far as the
/// layers agree, so that the tensors of both mean the same.
void replayRescalings(ModuleOp rescaled, ModuleOp floats);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_RESCALING_H

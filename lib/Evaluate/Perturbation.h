//===- Perturbation.h - An error on its way through a model -----*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_PERTURBATION_H
#define QGRAPH_LIB_EVALUATE_PERTURBATION_H

#include "Formats/Tensors/Tensor.h"
#include "mlir/IR/Value.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::qgraph {

/// Values of a function, each with a tensor for each sample.
using LiveTensors = llvm::MapVector<Value, SmallVector<HostTensor, 1>>;

/// The live tensors of the float model, had some of its layers been rounded.
struct Perturbation {
  struct Cause {
    size_t layer;
    int32_t level;
    double share;
  };

  /// Sets `strength`.
  void measure(const LiveTensors &exact);
  /// Adds the differences of `other`, and shares the error by strength.
  void absorb(Perturbation other, const LiveTensors &exact);

  /// Only those that differ from the exact ones.
  LiveTensors tensors;
  std::vector<Cause> causes;
  /// The sum over the tensors of their losses.
  double strength = 0;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_PERTURBATION_H

//===- Masks.h - Arguments that hide positions ------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_MASKS_H
#define QGRAPH_LIB_EVALUATE_MASKS_H

#include "Calibrate/Sampling.h"
#include "Formats/Tensors/Tensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// An argument of zeros and ones, of which one value hides a position from a
/// softmax or a max pool.
struct Mask {
  unsigned argument;
  /// 0 in Transformers, and 1 in PyTorch's own layers.
  double hiding;

  /// For each element, whether it is not hidden. Empty unless all are 0 or 1.
  SmallVector<bool> findVisible(const HostTensor &tensor) const;
};

SmallVector<Mask, 1> findMasks(func::FuncOp function, ArrayRef<Layer> layers);

/// "zero", "masked" or "zero or masked" if every sample is all that, and else
/// nothing. Samples that cannot be read are left to the step that needs them.
StringRef findBlankness(ModuleOp module, const Sampling &sampling);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_MASKS_H

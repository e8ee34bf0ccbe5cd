//===- Work.h - What a layer costs ------------------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_WORK_H
#define QGRAPH_LIB_EVALUATE_WORK_H

#include "Formats/Tensors/Tensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

class Work {
public:
  /// Takes 128 for every dynamic size.
  Work() = default;
  /// Finds the sizes that the tensors of the layers have for these inputs.
  Work(func::FuncOp function, ArrayRef<Layer> layers,
       ArrayRef<HostTensor> inputs);

  double countElements(Value tensor) const;
  double countWeights(const Layer &layer) const;
  /// In multiply-adds.
  double countOperations(const Layer &layer) const;

private:
  SmallVector<int64_t> getSizes(Value tensor) const;

  DenseMap<Value, SmallVector<int64_t>> sizes;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_WORK_H

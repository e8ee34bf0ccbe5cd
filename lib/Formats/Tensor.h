//===- Tensor.h - Tensors in host memory ------------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSOR_H
#define QGRAPH_LIB_FORMATS_TENSOR_H

#include "qrt/qrt.h"
#include "llvm/ADT/SmallVector.h"

#include <memory>
#include <string>

namespace mlir::qgraph {

/// An argument or result of a model. A negative extent is dynamic.
struct TensorSignature {
  /// Empty if the model gives none.
  std::string name;
  qrt_dtype dtype = QRT_NONE;
  llvm::SmallVector<int64_t> shape;
};

/// A dense, row-major, native-endian tensor, aligned for its element type.
struct HostTensor {
  qrt_dtype dtype = QRT_NONE;
  llvm::SmallVector<int64_t> shape;
  const void *data = nullptr;
  /// Keeps `data` alive; null for a borrowed tensor.
  std::shared_ptr<const void> owner;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSOR_H

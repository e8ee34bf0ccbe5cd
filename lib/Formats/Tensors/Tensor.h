//===- Tensor.h - Tensors in host memory ------------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_TENSOR_H
#define QGRAPH_LIB_FORMATS_TENSORS_TENSOR_H

#include "qrt/qrt.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace mlir {
class MLIRContext;
class Type;
} // namespace mlir

namespace mlir::qgraph {

/// An argument or result of a model. A negative extent is dynamic.
struct TensorSignature {
  /// Empty if the model gives none.
  std::string name;
  qrt_dtype dtype = QRT_NONE;
  llvm::SmallVector<int64_t> shape;
  /// Whether it is an argument that a result overwrites.
  bool isOverwritten = false;
};

/// A dense, row-major, native-endian tensor, aligned for its element type.
struct HostTensor {
  qrt_dtype dtype = QRT_NONE;
  llvm::SmallVector<int64_t> shape;
  const void *data = nullptr;
  /// Keeps `data` alive; null for a borrowed tensor.
  std::shared_ptr<const void> owner;
  /// Whether it comes from `createZeros`.
  bool isZeros = false;
};

/// In bytes; 0 for QRT_NONE.
int64_t getElementSize(qrt_dtype dtype);

/// The MLIR spelling, such as `f32`.
llvm::StringRef getName(qrt_dtype dtype);

/// Null for QRT_NONE. Signed integers are signless in the IR.
Type getIrType(qrt_dtype dtype, MLIRContext *context);
/// The inverse, which also takes `index` as i64. QRT_NONE for other types.
qrt_dtype getRuntimeType(Type elementType);

int64_t getNumElements(llvm::ArrayRef<int64_t> shape);

/// The bytes of all elements.
llvm::StringRef getBytes(const HostTensor &tensor);

/// A tensor that owns a copy of the data. That of `createZeros` is shared.
HostTensor copyTensor(HostTensor tensor);

/// Zeros, which take neither time nor memory until their pages are written.
llvm::Expected<HostTensor> createZeros(qrt_dtype dtype,
                                       llvm::ArrayRef<int64_t> shape);

/// Element `index` in row-major order. Integers past 2^53 are rounded.
double getElement(const HostTensor &tensor, int64_t index);

/// `[1, ?, 3]`
std::string formatShape(llvm::ArrayRef<int64_t> shape);

/// `tensor<1x?x3xf32>`
std::string formatType(qrt_dtype dtype, llvm::ArrayRef<int64_t> shape);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_TENSOR_H

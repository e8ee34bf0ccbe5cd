//===- Npy.h - NumPy's single-array format ----------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_NPY_H
#define QGRAPH_LIB_FORMATS_TENSORS_NPY_H

#include "Formats/Tensors/StoredArray.h"

namespace mlir::qgraph {

constexpr llvm::StringLiteral kNpyMagic = "\x93NUMPY";

/// Reads the header of versions 1 to 3. The data may still be truncated.
llvm::Expected<StoredArray> openNpy(const std::shared_ptr<ByteSource> &source);

/// A whole .npy file. NumPy has no bf16, so that becomes f32.
ByteProducer encodeNpy(const ArrayContents &array);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_NPY_H

//===- ElementType.h - Element types of tensor files ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_ELEMENTTYPE_H
#define QGRAPH_LIB_FORMATS_TENSORS_ELEMENTTYPE_H

#include "mlir/Support/LLVM.h"
#include "qrt/qrt.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/Error.h"

namespace mlir::qgraph {

/// How a file stores one element.
struct ElementType {
  enum class Kind { Float, BFloat, Signed, Unsigned, Bool };

  Kind kind = Kind::Float;
  int64_t size = 0;
  llvm::endianness order = llvm::endianness::native;

  static ElementType get(qrt_dtype dtype);
  /// QRT_NONE if no format has such a type.
  qrt_dtype getDtype() const;

  bool isFloat() const { return kind == Kind::Float || kind == Kind::BFloat; }
  /// Whether the bytes mean the same in both types.
  bool operator==(const ElementType &other) const {
    return kind == other.kind && size == other.size && order == other.order;
  }

  /// The MLIR spelling, or `none` if no format has such a type.
  StringRef getName() const;
  bool isValid() const { return getDtype() != QRT_NONE; }

  /// Reads an element that need not be aligned.
  double load(const char *element) const;
};

/// Converts floats to floats and integers to integers. Fails on NaN and on a
/// value that `to` cannot hold. With equal types, `input` may equal `output`.
llvm::Error convertElements(ElementType from, const char *input, ElementType to,
                            char *output, int64_t count);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_ELEMENTTYPE_H

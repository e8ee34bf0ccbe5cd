//===- Digits.h - Following an index through views --------------*- C++ -*-===//
//
// A reshape merges and splits axes, so an index of one tensor is only a part of
// an index of the next: a digit of it, in a mixed radix.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_ANALYSIS_DIGITS_H
#define QGRAPH_LIB_ANALYSIS_DIGITS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qgraph {

/// (index[axis] / unit) % size. A digit of dynamic size leads its axis.
struct Digit {
  /// One that has the same value throughout a tensor.
  static Digit getFixed(int64_t value) { return {-1, value, 1}; }
  bool isFixed() const { return axis < 0; }
  int64_t axis = 0, unit = 1, size = ShapedType::kDynamic;

  bool operator==(const Digit &other) const {
    return axis == other.axis && unit == other.unit && size == other.size;
  }
  Value read(ImplicitLocOpBuilder &b, ValueRange position) const;
};

using Digits = SmallVector<Digit>;

/// A digit for each axis of `tensor` but those of size 1.
Digits getDigits(Value tensor);

/// The same digits in the indices of `to`. Both are operands of one linalg op.
/// Fails if `to` lacks a digit.
std::optional<Digits> moveDigits(Digits digits, OpOperand &from, OpOperand &to);

/// From the result of an op to its operand, or back. The op is a reshape or a
/// linalg op.
std::optional<Digits> moveToOperand(Digits digits, OpOperand &operand);
std::optional<Digits> moveToResult(Digits digits, OpOperand &operand);

/// The same digits in the loops of the linalg op that owns `operand`.
std::optional<Digits> moveToLoops(Digits digits, OpOperand &operand);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_DIGITS_H

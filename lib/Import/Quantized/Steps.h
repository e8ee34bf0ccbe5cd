//===- Steps.h - Elementwise arithmetic, one step at a time -----*- C++ -*-===//
//
// A front end may put a formula in one generic, or each of its ops in a generic
// of its own. Walking back by steps hides the difference.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_IMPORT_QUANTIZED_STEPS_H
#define QGRAPH_LIB_IMPORT_QUANTIZED_STEPS_H

#include "Import/Quantized/Conversions.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qgraph {

/// A scalar in the body of an elementwise op, and so a tensor of its shape.
struct Point {
  linalg::LinalgOp op;
  Value scalar;
};

/// A function of one variable. Its other operands are constants.
struct Step {
  enum Kind { Add, Subtract, Multiply, Divide, Clamp, Even, Away, Cast };
  Kind kind;
  Point input;
  /// The second operand, or the lower bound of a clamp. A bound may be null.
  Value operand = nullptr, upper = nullptr;
  /// Whether a cast reads its input as an unsigned integer.
  bool readsUnsigned = false;

  bool scales() const { return kind == Multiply || kind == Divide; }
  bool shifts() const { return kind == Add || kind == Subtract; }
  bool rounds() const { return kind == Even || kind == Away; }
  Type getInputType() const { return input.scalar.getType(); }
};

/// The step that computes `point`, in its own op or in an earlier one.
std::optional<Step> stepBack(Point point);

/// The values of a constant scalar over the result of its op.
std::optional<Channels> readChannels(Point point);

/// The input of its op that `point` stands for element by element, or null.
Value getTensor(Point point);
/// The same, but computed anew from the inputs where there is none.
Value materialize(OpBuilder &builder, Point point);
/// Makes the readers of `point` read `tensor`. Unless it is the result, its op
/// must be a generic.
void replace(Point point, Value tensor);
/// Drops the scalar ops and inputs that nothing reads, perhaps in a new op.
linalg::GenericOp pruneInputs(linalg::GenericOp op);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_IMPORT_QUANTIZED_STEPS_H

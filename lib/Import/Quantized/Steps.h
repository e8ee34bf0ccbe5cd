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

/// A scalar in the body of an elementwise op. Over all iterations, its values
/// form a tensor with the shape of the op's result.
struct BodyValue {
  linalg::LinalgOp op;
  Value scalar;
};

/// One arithmetic op, as a function of `input`. Its other operands should be
/// constants, which `readChannels` tells.
struct Step {
  enum Kind {
    Add,
    Subtract,
    Multiply,
    Divide,
    Clamp,
    RoundEven,
    RoundAway,
    Cast
  };
  Kind kind;
  BodyValue input;
  /// The second operand, or the lower bound of a clamp. A bound may be null.
  Value operand = nullptr, upper = nullptr;
  /// Whether a cast reads its input as an unsigned integer.
  bool readsUnsigned = false;

  bool scales() const { return kind == Multiply || kind == Divide; }
  bool shifts() const { return kind == Add || kind == Subtract; }
  bool rounds() const { return kind == RoundEven || kind == RoundAway; }
  Type getInputType() const { return input.scalar.getType(); }
};

/// The step that computes `point`, in its own op or in an earlier one.
std::optional<Step> stepBack(BodyValue point);

/// The values of a constant scalar over the result of its op.
std::optional<Channels> readChannels(BodyValue point);

/// The tensor of the values of `point`: an input of its op if it just reads
/// that, and else a new generic with the part of the body that computes it.
Value materialize(OpBuilder &builder, BodyValue point);
/// Makes the readers of `point` read `tensor`. Unless it is the result, its op
/// must be a generic.
void replace(BodyValue point, Value tensor);
/// Drops the scalar ops and inputs that nothing reads, perhaps in a new op.
linalg::GenericOp pruneInputs(linalg::GenericOp op);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_IMPORT_QUANTIZED_STEPS_H

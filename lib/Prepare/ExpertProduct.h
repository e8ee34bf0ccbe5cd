//===- ExpertProduct.h - A contraction that may be a moe --------*- C++ -*-===//

#ifndef QGRAPH_LIB_PREPARE_EXPERTPRODUCT_H
#define QGRAPH_LIB_PREPARE_EXPERTPRODUCT_H

#include "Analysis/Digits.h"
#include "Layers/Experts.h"

namespace mlir::qgraph {

/// A contraction, by its loops.
struct ExpertProduct {
  linalg::LinalgOp op;
  OpOperand *input = nullptr, *weight = nullptr;
  SmallVector<int64_t> inputAxes, weightAxes, resultAxes, extents;
  int64_t depth = -1;
  /// The last digit of this loop is the output channel, of `channels` values.
  int64_t column = -1, channels = 0;
  /// The other loops of the result, in its order.
  SmallVector<int64_t> rows;

  /// How many times the column loop runs over the channels.
  int64_t getRepeats() const { return extents[column] / channels; }
};

using ElementBody = function_ref<Value(ImplicitLocOpBuilder &, ValueRange)>;

/// Fails unless `op` sums over one loop of static size.
std::optional<ExpertProduct> analyzeProduct(Operation *op,
                                            unsigned weightNumber);
/// Fails unless `loop` can count output channels.
bool setColumn(ExpertProduct &p, int64_t loop, int64_t channels);
/// Whether the digits stay the same over the channels and the depth.
bool chooseByRow(const ExpertProduct &p, ArrayRef<Digit> digits);

/// `choose` gives the expert for a position, which has an index for each loop.
/// The rows of the new product are those of the old one, then its repeats.
void replaceProduct(ImplicitLocOpBuilder &b, ExpertProduct &p, Value weight,
                    ElementBody choose);

/// An elementwise generic, whose `body` gets the elements of `inputs`.
Value createMap(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                Type element, ValueRange inputs, SmallVector<AffineMap> maps,
                ElementBody body);
/// tensor[digits of position], at index 0 of the axes of size 1.
Value readAt(ImplicitLocOpBuilder &b, Value tensor, ArrayRef<Digit> digits,
             ValueRange position);

/// Returns the gather that the product no longer needs, or null.
Operation *raiseGathered(ExpertProduct p);
/// Finds comparisons with the best results of a router.
RoutingSearch searchForGates();
/// `operand` may be a gate, and `factor` is what its owner multiplies it by.
void raiseBehindGate(OpOperand &operand, OpOperand &factor,
                     RoutingSearch &gates);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_PREPARE_EXPERTPRODUCT_H

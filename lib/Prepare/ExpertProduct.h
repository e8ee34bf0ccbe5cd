//===- ExpertProduct.h - A contraction that may be a moe --------*- C++ -*-===//

#ifndef QGRAPH_LIB_PREPARE_EXPERTPRODUCT_H
#define QGRAPH_LIB_PREPARE_EXPERTPRODUCT_H

#include "Analysis/Builders.h"
#include "Analysis/SubIndices.h"
#include "Layers/Experts.h"

namespace mlir::qgraph {

/// A contraction that may be a projection of experts, described by its loops.
struct ExpertProduct {
  linalg::LinalgOp op;
  OpOperand *input = nullptr, *weight = nullptr;
  /// For each loop, the axis that it indexes, or -1.
  SmallVector<int64_t> inputAxes, weightAxes, resultAxes;
  /// The size of each loop.
  SmallVector<int64_t> extents;
  /// The loop that is summed over.
  int64_t depth = -1;
  /// The output channel is the index of loop `column`, modulo `channels`.
  int64_t column = -1, channels = 0;
  /// The other loops of the result, in its order.
  SmallVector<int64_t> rows;

  /// How many times the column loop runs over the channels.
  int64_t getRepeats() const { return extents[column] / channels; }
};

/// Fails unless `op` sums over one loop of static size.
std::optional<ExpertProduct> analyzeProduct(Operation *op,
                                            unsigned weightNumber);
/// Fails unless `loop` can count output channels.
bool setColumn(ExpertProduct &product, int64_t loop, int64_t channels);
/// Whether the sub-indices stay the same over the channels and the depth.
bool chooseByRow(const ExpertProduct &product, ArrayRef<SubIndex> parts);

/// `choose` gives the expert for a position, which has an index for each loop.
/// The rows of the new product are those of the old one, then its repeats.
void replaceProduct(ImplicitLocOpBuilder &b, ExpertProduct &product,
                    Value weight, ElementBody choose);

/// The element of `tensor` whose indices are the `parts` of `position`, and 0
/// along the axes of size 1.
Value readAt(ImplicitLocOpBuilder &b, Value tensor, ArrayRef<SubIndex> parts,
             ValueRange position);

/// Returns the gather that the product no longer needs, or null.
Operation *raiseGathered(ExpertProduct product);
/// Finds comparisons with the best results of a router.
RoutingSearch searchForGates();
/// `operand` may be a gate, and `factor` is what its owner multiplies it by.
void raiseBehindGate(OpOperand &operand, OpOperand &factor,
                     RoutingSearch &gates);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_PREPARE_EXPERTPRODUCT_H

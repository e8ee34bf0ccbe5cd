//===- Feedback.h - Rounding columns so that errors cancel ------*- C++ -*-===//
//
// With E = W - round(W) and H = U^T U, the squared error of the results is
//
//   |E U^T|^2 = sum_k U_kk^2 * |E_k + sum_{j > k} E_j U_kj / U_kk|^2
//
// So, from the last column to the first, each is rounded after adding that
// inner sum. This is GPTQ's update, without the inverse of H. Where H has
// blocks, so has U, and errors stay in theirs.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_ALGORITHMS_FEEDBACK_H
#define QGRAPH_LIB_ALGORITHMS_FEEDBACK_H

#include "Algorithms/Hessians.h"

namespace mlir::qgraph {

class Feedback {
public:
  /// `hessian` is a sum over `patches`.
  Feedback(const BlockMatrix &hessian, int64_t patches);

  /// The columns by falling energy, which in a block is the order of rounding.
  const std::vector<int32_t> &getOrder() const { return order; }
  /// What a squared error costs in each column, once later ones have answered
  /// it.
  ArrayRef<float> getImportance() const { return importance; }
  bool hasDeadColumns() const { return deadColumns; }
  /// No damping gave a factor, so errors do not cancel.
  bool isSingular() const { return singular; }

  /// Gets a column and the values of all its rows, and rounds them in place.
  using Rounder = function_ref<void(int64_t, MutableArrayRef<float>)>;
  void run(ArrayRef<float> weights, Multiplier &multiplier,
           Rounder round) const;

private:
  struct Block {
    /// By rising energy, which is the order of `factor`.
    std::vector<int32_t> columns;
    /// U_kj / U_kk
    std::vector<float> factor;
  };

  bool factorize(Block &block, const BlockMatrix &hessian, double mean,
                 int64_t patches);
  void runBlock(const Block &block, ArrayRef<float> weights,
                Multiplier &multiplier, Rounder round) const;

  std::vector<int32_t> order;
  std::vector<Block> blocks;
  std::vector<float> importance;
  bool deadColumns = false, singular = true;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_FEEDBACK_H

//===- Feedback.h - Rounding columns so that errors cancel ------*- C++ -*-===//
//
// With E = W - round(W) and H = U^T U, the squared error of the results is
//
//   |E U^T|^2 = sum_k U_kk^2 * |E_k + sum_{j > k} E_j U_kj / U_kk|^2
//
// So, from the last column to the first, each is rounded after adding that
// inner sum. This is GPTQ's update, without the inverse of H.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_ALGORITHMS_FEEDBACK_H
#define QGRAPH_LIB_ALGORITHMS_FEEDBACK_H

#include "Algorithms/Patches.h"

namespace mlir::qgraph {

class Feedback {
public:
  /// `hessian` is the lower triangle of a sum over `patches`.
  Feedback(const std::vector<float> &hessian, int64_t size, int64_t patches);

  /// The columns in the order of rounding: by falling energy.
  std::vector<int32_t> getOrder() const {
    return {columns.rbegin(), columns.rend()};
  }
  /// What a squared error costs in each column, once later ones have answered
  /// it.
  ArrayRef<float> getImportance() const { return importance; }
  bool hasDeadColumns() const { return deadColumns; }
  /// No damping gave a factor, so errors do not cancel.
  bool isSingular() const { return singular; }

  /// `round(column, values)` must round the values of all rows in place.
  void run(ArrayRef<float> weights, Multiplier &multiplier,
           function_ref<void(int64_t, MutableArrayRef<float>)> round) const;

private:
  int64_t size;
  /// By rising energy, which is the order of `factor`.
  std::vector<int32_t> columns;
  /// U_kj / U_kk
  std::vector<float> factor;
  std::vector<float> importance;
  bool deadColumns = false, singular = false;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_FEEDBACK_H

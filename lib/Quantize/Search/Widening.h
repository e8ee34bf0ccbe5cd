//===- Widening.h - The cheapest mix within a bound -------------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_WIDENING_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_WIDENING_H

#include "Quantize/Search/Planner.h"

namespace mlir::qgraph {

/// The loss that no output may exceed.
struct LossBound {
  /// A loss that other samples are unlikely to exceed: two standard errors
  /// more, within the margins.
  double getCautious(const OutputEvaluation &output) const {
    double plain = output.plainLoss;
    return std::max(output.loss,
                    std::clamp(plain + 2 * output.deviation,
                               leastMargin * plain, mostMargin * plain));
  }
  /// The variations of an output are worth a repair, but no failure.
  bool isMet(const Evaluation &evaluation) const {
    return llvm::all_of(
        evaluation.outputs, [&](const OutputEvaluation &output) {
          return output.loss <= loss ||
                 (output.kind == OutputKind::Variations &&
                  output.sums.getLoss(OutputKind::Values) <= loss);
        });
  }
  bool isMetSafely(const Evaluation &evaluation) const {
    return llvm::all_of(evaluation.outputs,
                        [&](const OutputEvaluation &output) {
                          return getCautious(output) <= loss;
                        });
  }
  /// For each output, the predicted loss that stands for this bound, if
  /// `predicted` stands for `evaluation`.
  Losses getBudgets(const Losses &predicted,
                    const Evaluation &evaluation) const;

  double loss;
  /// The least and the largest factor by which `getCautious` raises a loss.
  double leastMargin, mostMargin;
};

/// The cheapest trial found that meets the bound safely, else the one with the
/// least loss. `base` has no widened layer. Null after an error.
std::unique_ptr<Trial> widenUntilMet(Trials &trials, Planner &planner,
                                     std::unique_ptr<Trial> base,
                                     const LossBound &bound);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_WIDENING_H

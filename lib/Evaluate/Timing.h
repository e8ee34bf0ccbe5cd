//===- Timing.h - How long a model takes ------------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_TIMING_H
#define QGRAPH_LIB_EVALUATE_TIMING_H

#include "Evaluate/CompiledModel.h"

#include <chrono>

namespace mlir::qgraph {

/// Runs go on until both are reached.
struct TimeBudget {
  size_t runs;
  std::chrono::milliseconds time;
};

/// Appends the milliseconds of each run to `times`.
llvm::Error timeRuns(CompiledModel &model, const Sample &sample,
                     TimeBudget budget, std::vector<double> &times);

constexpr size_t kTimedRounds = 5;

/// The milliseconds of each run of each model. The models take turns of
/// `budget`, so that a change in load affects them alike.
llvm::Expected<std::vector<std::vector<double>>>
timeInTurns(ArrayRef<CompiledModel *> models, const Sample &sample,
            TimeBudget budget, function_ref<void()> afterTurn = nullptr);

/// Sorts `times`.
double findMedian(std::vector<double> &times);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_TIMING_H

//===- Timing.cpp - How long a model takes --------------------------------===//

#include "Evaluate/Timing.h"

namespace mlir::qgraph {

llvm::Error timeRuns(CompiledModel &model, const Sample &sample,
                     TimeBudget budget, std::vector<double> &times) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point deadline = Clock::now() + budget.time;
  for (size_t run = 0; run < budget.runs || Clock::now() < deadline; ++run) {
    Clock::time_point start = Clock::now();
    if (llvm::Error error = model.run(sample).takeError())
      return error;
    times.push_back(
        std::chrono::duration<double, std::milli>(Clock::now() - start)
            .count());
  }
  return llvm::Error::success();
}

llvm::Expected<std::vector<std::vector<double>>>
timeInTurns(ArrayRef<CompiledModel *> models, const Sample &sample,
            TimeBudget budget, function_ref<void()> afterTurn) {
  std::vector<std::vector<double>> times(models.size());
  for (size_t round = 0; round < kTimedRounds; ++round) {
    for (auto [model, modelTimes] : llvm::zip_equal(models, times)) {
      if (llvm::Error error = timeRuns(*model, sample, budget, modelTimes))
        return error;
      if (afterTurn)
        afterTurn();
    }
  }
  return times;
}

double findMedian(std::vector<double> &times) {
  llvm::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

} // namespace mlir::qgraph

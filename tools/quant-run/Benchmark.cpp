//===- Benchmark.cpp - Timing a model -------------------------------------===//

#include "Benchmark.h"

#include "Formats/Tensors/ByteSource.h"
#include "Support/OutputFile.h"
#include "Support/Progress.h"
#include "llvm/Support/Format.h"

#include <iostream>

namespace mlir::qgraph {

namespace {
/// Runs go on until both are reached.
struct Budget {
  size_t runs;
  std::chrono::milliseconds time;
};
} // namespace

static constexpr Budget kWarmUp = {2, std::chrono::milliseconds(200)};
static constexpr Budget kRound = {2, std::chrono::milliseconds(200)};
static constexpr size_t kNumRounds = 5;
static constexpr size_t kMaxBlockRuns = 10'000'000;

/// Appends the milliseconds of each run to `times`.
static llvm::Error timeRuns(Model &model, const Sample &sample, Budget budget,
                            std::vector<double> &times) {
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

static llvm::Error warmUp(Model &model, const Sample &sample) {
  std::vector<double> ignored;
  return timeRuns(model, sample, kWarmUp, ignored);
}

double findMedian(std::vector<double> &times) {
  llvm::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

/// Alternates the models, so that a change in load affects them alike.
static llvm::Expected<std::vector<std::vector<double>>>
timeModels(ArrayRef<Model *> models, const Sample &sample) {
  Progress progress("benchmarking", kNumRounds * models.size());
  for (Model *model : models)
    if (llvm::Error error = warmUp(*model, sample))
      return error;
  std::vector<std::vector<double>> times(models.size());
  for (size_t round = 0; round < kNumRounds; ++round) {
    for (auto [model, modelTimes] : llvm::zip_equal(models, times)) {
      if (llvm::Error error = timeRuns(*model, sample, kRound, modelTimes))
        return error;
      progress.advance();
    }
  }
  return times;
}

llvm::Expected<SmallVector<double>> timeBriefly(ArrayRef<Model *> models,
                                                const Sample &sample) {
  constexpr Budget kBriefRound = {1, std::chrono::milliseconds(20)};
  std::vector<std::vector<double>> times(models.size());
  for (size_t round = 0; round < kNumRounds; ++round)
    for (auto [model, modelTimes] : llvm::zip_equal(models, times))
      if (llvm::Error error = timeRuns(*model, sample, kBriefRound, modelTimes))
        return error;
  return llvm::map_to_vector(times, findMedian);
}

llvm::Error runBenchmark(Model &model, Model *reference, const Sample &sample) {
  SmallVector<Model *> models = {&model};
  if (reference)
    models.push_back(reference);
  auto times = timeModels(models, sample);
  if (!times)
    return times.takeError();

  raw_ostream &os = llvm::outs();
  const Executable &executable = model.getExecutable();
  std::vector<double> &own = times->front();
  double median = findMedian(own);
  os << executable.describeDevice() << "\n";

  os << own.size()
     << llvm::format(" runs, fastest %.3f ms, slowest %.3f ms\n", own.front(),
                     own.back());
  if (reference) {
    double referenceMedian = findMedian(times->back());
    os << llvm::format("reference %.3f ms, speed-up %.2fx\n", referenceMedian,
                       referenceMedian / median);
  }
  os << llvm::format("median %.3f ms\n", median);
  return llvm::Error::success();
}

llvm::Error serveBenchmarkBlocks(Model &model, const Sample &sample) {
  if (llvm::Error error = warmUp(model, sample))
    return error;
  llvm::outs() << "ready\n";
  for (std::string line;;) {
    if (llvm::Error error = flushStandardOutput())
      return error;
    if (!std::getline(std::cin, line))
      return llvm::Error::success();
    size_t count = 0;
    if (StringRef(line).trim().getAsInteger(10, count) || count > kMaxBlockRuns)
      return llvm::createStringError("expected a number of runs up to " +
                                     Twine(kMaxBlockRuns) + ", but got " +
                                     quote(line));
    std::vector<double> times;
    if (llvm::Error error = timeRuns(model, sample, {count, {}}, times))
      return error;
    llvm::interleave(
        times, llvm::outs(),
        [](double time) { llvm::outs() << llvm::format("%.6f", time); }, " ");
    llvm::outs() << "\n";
  }
}

} // namespace mlir::qgraph

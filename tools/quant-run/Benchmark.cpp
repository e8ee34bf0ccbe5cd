//===- Benchmark.cpp - Timing a model -------------------------------------===//

#include "Model.h"

#include "Formats/Tensors/ByteSource.h"
#include "Support/OutputFile.h"
#include "Support/Progress.h"
#include "llvm/Support/Format.h"

#include <iostream>

namespace mlir::qgraph {

/// For the warm-up, and for each turn after it.
static constexpr TimeBudget kTurn = {2, std::chrono::milliseconds(200)};
static constexpr size_t kMaxBlockRuns = 10'000'000;

static llvm::Error warmUp(CompiledModel &model, const Sample &sample) {
  std::vector<double> ignored;
  return timeRuns(model, sample, kTurn, ignored);
}

llvm::Error runBenchmark(CompiledModel &model, CompiledModel *reference,
                         const Sample &sample) {
  SmallVector<CompiledModel *> models = {&model};
  if (reference)
    models.push_back(reference);
  std::optional<Progress> progress(std::in_place, "benchmarking",
                                   kTimedRounds * models.size());
  for (CompiledModel *each : models)
    if (llvm::Error error = warmUp(*each, sample))
      return error;
  auto times = timeInTurns(models, sample, kTurn, [&] { progress->advance(); });
  progress.reset();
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

llvm::Error serveBenchmarkBlocks(CompiledModel &model, const Sample &sample) {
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

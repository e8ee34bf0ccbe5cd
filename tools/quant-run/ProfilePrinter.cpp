//===- ProfilePrinter.cpp - The tables of --profile -----------------------===//

#include "Model.h"

#include "Dialect/Common.h"
#include "Execution/Profile.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::qgraph {

/// The median of each step over at least 7 runs and a second.
static llvm::Expected<std::vector<double>>
timeSteps(CompiledModel &model, Profile &profile, const Sample &sample) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kFewestRuns = 7, kMostRuns = 1000;
  std::vector<std::vector<double>> times(profile.entries.size());
  Clock::time_point deadline = Clock::now() + std::chrono::seconds(1);
  for (size_t run = 0;
       run < kFewestRuns || (run < kMostRuns && Clock::now() < deadline);
       ++run) {
    if (llvm::Error error = model.run(sample).takeError())
      return error;
    for (auto [own, entry] : llvm::zip_equal(times, profile.entries))
      own.push_back(std::exchange(entry.milliseconds, 0));
  }
  std::vector<double> medians(times.size());
  llvm::transform(times, medians.begin(), findMedian);
  return medians;
}

llvm::Error printProfile(CompiledModel &model, Profile &profile,
                         const Sample &sample) {
  llvm::Expected<std::vector<double>> times = timeSteps(model, profile, sample);
  if (!times)
    return times.takeError();
  double total = 0;
  size_t width = 0;
  llvm::MapVector<StringRef, std::pair<double, int>> kinds;
  for (auto [time, entry] : llvm::zip_equal(*times, profile.entries)) {
    total += time;
    width = std::max(width, entry.step.kind.size());
    kinds[entry.step.kind].first += time;
    ++kinds[entry.step.kind].second;
  }
  raw_ostream &os = llvm::outs();
  auto startLine = [&](double time, StringRef kind) -> raw_ostream & {
    return os << llvm::formatv("{0,9:f3} ms {1,5:f1}%  ", time,
                               total == 0 ? 0 : 100 * time / total)
              << llvm::left_justify(kind, width) << "  ";
  };
  os << model.getExecutable().describeDevice() << "\n";
  for (auto [time, entry] : llvm::zip_equal(*times, profile.entries))
    startLine(time, entry.step.kind)
        << (entry.step.name.empty() ? "-" : escapeControls(entry.step.name))
        << "  " << entry.step.shapes << "\n";
  os << "\n";
  auto sorted = kinds.takeVector();
  llvm::sort(sorted,
             [](const auto &a, const auto &b) { return a.second > b.second; });
  for (auto [kind, sum] : sorted)
    startLine(sum.first, kind)
        << sum.second << (sum.second == 1 ? " call\n" : " calls\n");
  os << llvm::formatv("{0,9:f3} ms in all\n", total);
  return llvm::Error::success();
}

} // namespace mlir::qgraph

//===- ReportData.cpp - Figures derived from a report's data --------------===//

#include "Evaluate/Report/ReportData.h"

namespace mlir::qgraph {

std::optional<double>
ReportData::getClippedShare(const ReportedLayer &layer) const {
  uint64_t count = 0, clipped = 0;
  for (size_t index : layer.ranges) {
    count += ranges[index].count;
    clipped += ranges[index].clipped;
  }
  if (count == 0)
    return std::nullopt;
  return double(clipped) / double(count);
}

void ReportedLayer::takeWorstErrors() {
  auto isWorse = [](std::optional<Energies> a, std::optional<Energies> known) {
    return a && (!known || std::isnan(a->getSqnr()) ||
                 a->getSqnr() < known->getSqnr());
  };
  for (const ResultErrors &result : results) {
    if (isWorse(result.accumulated, accumulated))
      accumulated = result.accumulated;
    if (isWorse(result.own, own)) {
      own = result.own;
      ownOfInputs = result.ownOfInputs;
    }
  }
}

CoarseHistogram::CoarseHistogram(const Histogram &fine) {
  constexpr int64_t kMaxBins = 96;
  int64_t first = fine.getFirstBin();
  int64_t last = first + int64_t(fine.getCounts().size()) - 1;
  int shift = 0;
  while ((last >> shift) - (first >> shift) >= kMaxBins)
    ++shift;
  width = std::ldexp(1.0, fine.getExponent() + shift);
  start = double(first >> shift) * width;
  counts.resize((last >> shift) - (first >> shift) + 1);
  for (int64_t bin = first; bin <= last; ++bin)
    counts[(bin >> shift) - (first >> shift)] += fine.getCounts()[bin - first];
}

} // namespace mlir::qgraph

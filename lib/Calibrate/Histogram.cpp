//===- Histogram.cpp - Counts that merge exactly --------------------------===//

#include "Calibrate/Histogram.h"
#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <numeric>

namespace mlir::qgraph {

void Histogram::cover(float low, float high) {
  if (low >= lowest && high <= highest)
    return;
  Histogram wider;
  wider.lowest = std::min(lowest, low);
  wider.highest = std::max(highest, high);
  wider.exponent = exponent;
  auto getBin = [&](double x) {
    return std::floor(std::ldexp(x, -wider.exponent));
  };
  while (getBin(wider.highest) - getBin(wider.lowest) >= kMaxBins)
    ++wider.exponent;
  wider.firstBin = static_cast<int64_t>(getBin(wider.lowest));
  wider.counts.resize(static_cast<int64_t>(getBin(wider.highest)) -
                      wider.firstBin + 1);
  wider.addCounts(*this);
  *this = std::move(wider);
}

void Histogram::add(llvm::ArrayRef<float> values) {
  double binsPerUnit = std::ldexp(1.0, -exponent);
  uint64_t *origin = counts.data() - firstBin;
  uint64_t numZeros = 0;
  for (float x : values) {
    if (!std::isfinite(x))
      continue;
    double position = x * binsPerUnit;
    auto bin = static_cast<int64_t>(position);
    // Half the values after a ReLU are 0, so a branch would be mispredicted.
    ++origin[bin - (position < static_cast<double>(bin))];
    numZeros += x == 0;
  }
  *origin -= numZeros;
  zeros += numZeros;
}

void Histogram::merge(const Histogram &other) {
  cover(other.lowest, other.highest);
  addCounts(other);
}

void Histogram::assign(llvm::ArrayRef<uint64_t> bins, uint64_t numZeros) {
  assert(bins.size() == counts.size());
  counts = bins;
  zeros = numZeros;
}

uint64_t Histogram::getTotal() const {
  return std::accumulate(counts.begin(), counts.end(), zeros);
}

void Histogram::addCounts(const Histogram &other) {
  int shift = std::min(exponent - other.exponent, 63);
  int64_t bin = other.firstBin;
  for (uint64_t count : other.counts)
    counts[(bin++ >> shift) - firstBin] += count;
  zeros += other.zeros;
}

} // namespace mlir::qgraph

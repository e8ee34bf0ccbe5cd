//===- Histogram.h - Counts that merge, and ranges from them ----*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_HISTOGRAM_H
#define QGRAPH_LIB_CALIBRATE_HISTOGRAM_H

#include "Numerics/NumberFormat.h"
#include "Numerics/Range.h"
#include "llvm/ADT/ArrayRef.h"

#include <cstdint>
#include <vector>

namespace mlir::qgraph {

/// Bin i counts the values in [i, i + 1) * 2^exponent, with the least exponent
/// at which kMaxBins cover the values and 0. A wider bin is thus a union of
/// narrower ones, and the counts do not depend on the order of the values.
/// Zeros are counted apart, because every scale represents them exactly.
class Histogram {
public:
  static constexpr int64_t kMaxBins = 4096;

  /// Widens the bins until they also cover the finite range [low, high].
  void cover(float low, float high);
  /// Counts the finite `values`, which must be covered.
  void add(llvm::ArrayRef<float> values);
  void merge(const Histogram &other);
  /// Replaces the counts. `bins` must be as long as getCounts().
  void assign(llvm::ArrayRef<uint64_t> bins, uint64_t numZeros);

  int getExponent() const { return exponent; }
  /// The index of the bin that getCounts() starts with.
  int64_t getFirstBin() const { return firstBin; }
  llvm::ArrayRef<uint64_t> getCounts() const { return counts; }
  uint64_t getZeros() const { return zeros; }
  /// With the zeros.
  uint64_t getTotal() const;

private:
  /// Adds the counts of `other`, whose range must be covered.
  void addCounts(const Histogram &other);

  float lowest = 0, highest = 0;
  /// At first, that of the least positive float.
  int exponent = -149;
  int64_t firstBin = 0;
  std::vector<uint64_t> counts = {0};
  uint64_t zeros = 0;
};

// `seen` holds the extremes of the counted values, and bounds every result.
// Values are taken to be spread evenly within a bin.

/// The range that holds `percent` of the values. It leaves out equally many at
/// each end or, for symmetric codes, those of the largest magnitude.
Range findPercentileRange(const Histogram &histogram, Range seen,
                          const NumberFormat &format, double percent);

/// The range with the least squared error from rounding and clipping.
Range findMseRange(const Histogram &histogram, Range seen,
                   const NumberFormat &format);

/// The range with the least Kullback-Leibler divergence between the clipped
/// histogram and its quantized form.
Range findEntropyRange(const Histogram &histogram, Range seen,
                       const NumberFormat &format);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_HISTOGRAM_H

//===- RangeSearch.cpp - Choosing a range from a histogram ----------------===//

#include "Calibrate/Histogram.h"
#include "llvm/ADT/STLExtras.h"

namespace mlir::qgraph {

namespace {
struct Bin {
  double low, high, count;

  double getCenter() const { return (low + high) / 2; }
};

/// The values that quantizing keeps: `scale` times each of [first, last].
struct Levels {
  double scale, first, last;

  Levels(Range range, const NumberFormat &format) {
    range.include(0);
    scale = format.chooseScale<double>(range.low, range.high);
    first =
        double(format.min) - format.chooseZeroPoint<double>(scale, range.low);
    last = first + double(format.countSteps());
  }

  double getNearestLevel(double x) const {
    return std::clamp(std::rint(x / scale), first, last);
  }
};
} // namespace

/// The bins that are not empty, in order, with the outer ones cut to `seen`.
static std::vector<Bin> getBins(const Histogram &histogram, Range seen) {
  double width = std::ldexp(1.0, histogram.getExponent());
  double edge = static_cast<double>(histogram.getFirstBin()) * width;
  std::vector<Bin> bins;
  for (uint64_t count : histogram.getCounts()) {
    double low = std::max<double>(edge, seen.low);
    edge += width;
    // Densities divide by the width, so some of it must remain.
    double high =
        std::max(std::min<double>(edge, seen.high), low + width / 1e6);
    if (count != 0)
      bins.push_back({low, high, static_cast<double>(count)});
  }
  return bins;
}

//===----------------------------------------------------------------------===//
// Percentiles
//===----------------------------------------------------------------------===//

static double countAbove(ArrayRef<Bin> bins, double x) {
  double count = 0;
  for (const Bin &bin : bins)
    count +=
        bin.count * std::clamp((bin.high - x) / (bin.high - bin.low), 0.0, 1.0);
  return count;
}

/// The least x in [low, high] from which on `holds` is true.
static double bisect(double low, double high,
                     llvm::function_ref<bool(double)> holds) {
  if (holds(low))
    return low;
  for (int step = 0; step < 48; ++step) {
    double middle = (low + high) / 2;
    (holds(middle) ? high : low) = middle;
  }
  return high;
}

Range findPercentileRange(const Histogram &histogram, Range seen,
                          const NumberFormat &format, double percent) {
  if (percent == 100)
    return seen;
  std::vector<Bin> bins = getBins(histogram, seen), mirrored;
  for (const Bin &bin : bins)
    mirrored.push_back({-bin.high, -bin.low, bin.count});
  double excess =
      static_cast<double>(histogram.getTotal()) * (100 - percent) / 100;
  if (format.symmetric) {
    double bound = bisect(0, std::max(-seen.low, seen.high), [&](double x) {
      return countAbove(bins, x) + countAbove(mirrored, x) <= excess;
    });
    return seen.clamp(-bound, bound);
  }
  auto findEnd = [&](ArrayRef<Bin> side, double low, double high) {
    auto zeros = static_cast<double>(histogram.getZeros());
    auto holds = [&](double x) {
      return countAbove(side, x) + (x < 0 ? zeros : 0) <= excess / 2;
    };
    // Splitting at 0 makes an end that falls among the zeros exact.
    if (low < 0 && high >= 0)
      (holds(0) ? high : low) = 0;
    return bisect(low, high, holds);
  };
  return seen.clamp(-findEnd(mirrored, -seen.high, -seen.low),
                    findEnd(bins, seen.low, seen.high));
}

//===----------------------------------------------------------------------===//
// Searches
//===----------------------------------------------------------------------===//

static double getSquaredError(ArrayRef<Bin> bins, const Levels &levels) {
  auto cube = [](double x) { return x * x * x; };
  double error = 0;
  for (const Bin &bin : bins) {
    // The integral of the squared distance to the nearest level.
    double from = levels.getNearestLevel(bin.low);
    double to = levels.getNearestLevel(bin.high);
    double integral = (to - from) * cube(levels.scale) / 12 +
                      (cube(bin.high - to * levels.scale) -
                       cube(bin.low - from * levels.scale)) /
                          3;
    error += bin.count * integral / (bin.high - bin.low);
  }
  return error;
}

static double sumCounts(ArrayRef<Bin> bins) {
  double sum = 0;
  for (const Bin &bin : bins)
    sum += bin.count;
  return sum;
}

/// The sum of p log(p / q). In p, clipped values join the outermost bins that
/// remain. In q they are lost, and the bins of a level share its count evenly.
/// If q were normalized, clipping everything to one bin would cost nothing.
static double getDivergence(ArrayRef<Bin> bins, const Levels &levels) {
  ArrayRef<Bin> below = bins.take_while([&](const Bin &bin) {
    return bin.high < (levels.first - 0.5) * levels.scale;
  });
  ArrayRef<Bin> kept =
      bins.drop_front(below.size()).take_while([&](const Bin &bin) {
        return bin.low <= (levels.last + 0.5) * levels.scale;
      });
  if (kept.empty())
    return INFINITY;
  ArrayRef<Bin> above = bins.drop_front(below.size() + kept.size());
  double divergence = 0;
  for (ArrayRef<Bin> rest = kept; !rest.empty();) {
    double level = levels.getNearestLevel(rest.front().getCenter());
    ArrayRef<Bin> merged = rest.take_while([&](const Bin &bin) {
      return levels.getNearestLevel(bin.getCenter()) == level;
    });
    double q = sumCounts(merged) / static_cast<double>(merged.size());
    for (const Bin &bin : merged) {
      double p = bin.count + (&bin == &kept.front() ? sumCounts(below) : 0) +
                 (&bin == &kept.back() ? sumCounts(above) : 0);
      divergence += p * std::log(p / q);
    }
    rest = rest.drop_front(merged.size());
  }
  return divergence;
}

/// Moves the ends of `seen` towards 0, one at a time unless the codes are
/// symmetric. A range only gives way to one that costs strictly less.
static Range minimize(double (*getCost)(ArrayRef<Bin>, const Levels &),
                      const Histogram &histogram, Range seen,
                      const NumberFormat &format) {
  std::vector<Bin> bins = getBins(histogram, seen);
  Range best = seen;
  double leastCost = getCost(bins, Levels(best, format));

  // Tries bounds from `end` down to one bin, then more finely around the best.
  auto scan = [&](double end, llvm::function_ref<Range(double)> getRange) {
    constexpr int kStepsPerOctave = 64, kCoarseStride = 8, kOctaves = 12;
    int bestStep = 0;
    double bestCost = INFINITY;
    auto consider = [&](int step) {
      Range range = getRange(end * std::exp2(-1.0 * step / kStepsPerOctave));
      double cost = getCost(bins, Levels(range, format));
      if (cost < bestCost)
        std::tie(bestStep, bestCost) = std::pair(step, cost);
      if (cost < leastCost)
        std::tie(best, leastCost) = std::pair(range, cost);
    };
    for (int step = 0; step < kOctaves * kStepsPerOctave; step += kCoarseStride)
      consider(step);
    int coarse = bestStep;
    for (int offset = 1 - kCoarseStride; offset < kCoarseStride; ++offset)
      if (offset != 0 && coarse + offset > 0)
        consider(coarse + offset);
  };

  if (format.symmetric) {
    scan(std::max(-seen.low, seen.high),
         [&](double x) { return seen.clamp(-x, x); });
    return best;
  }
  int rounds = seen.low < 0 && seen.high > 0 ? 2 : 1;
  for (int round = 0; round < rounds; ++round) {
    if (seen.high > 0)
      scan(seen.high, [&](double x) { return seen.clamp(best.low, x); });
    if (seen.low < 0)
      scan(seen.low, [&](double x) { return seen.clamp(x, best.high); });
  }
  return best;
}

Range findMseRange(const Histogram &histogram, Range seen,
                   const NumberFormat &format) {
  return minimize(getSquaredError, histogram, seen, format);
}

Range findEntropyRange(const Histogram &histogram, Range seen,
                       const NumberFormat &format) {
  return minimize(getDivergence, histogram, seen, format);
}

} // namespace mlir::qgraph

//===- RangeSearch.h - Choosing a range from a histogram --------*- C++ -*-===//
//
// `seen` holds the extremes of the counted values, and bounds every result.
// Values are taken to be spread evenly within a bin.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_CALIBRATE_RANGESEARCH_H
#define QGRAPH_LIB_CALIBRATE_RANGESEARCH_H

#include "Calibrate/Histogram.h"
#include "Numerics/NumberFormat.h"
#include "Numerics/Range.h"

namespace mlir::qgraph {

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

#endif // QGRAPH_LIB_CALIBRATE_RANGESEARCH_H

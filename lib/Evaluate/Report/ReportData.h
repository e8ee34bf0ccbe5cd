//===- ReportData.h - What a report says ------------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_REPORT_REPORTDATA_H
#define QGRAPH_LIB_EVALUATE_REPORT_REPORTDATA_H

#include "Calibrate/Histogram.h"
#include "Evaluate/Measure.h"
#include "Numerics/Grid.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Layer.h"
#include "qgraph/Target.h"

#include <cmath>
#include <optional>
#include <string>

namespace mlir::qgraph {

/// Above this SQNR, only the rounding of f32 is left.
constexpr double kExactDecibels = 100;

/// sum(y^2) and sum((x - y)^2), with y from the reference.
struct Energies {
  double signal = 0, noise = 0;

  double getSqnr() const {
    return noise == 0 ? INFINITY : 10 * std::log10(signal / noise);
  }
};

/// A tensor that is rounded with one static scale.
struct ReportedRange {
  std::string name;
  Grid grid;
  /// The values that reach the rounding in the quantized model.
  Histogram histogram;
  uint64_t count = 0, clipped = 0;
  /// The squared error of all finite values, and of the clipped ones.
  double noise = 0, clippingNoise = 0;

  double getLow() const {
    return (double(grid.format.min) - grid.zeroPoint) * grid.scale;
  }
  double getHigh() const {
    return (double(grid.format.max) - grid.zeroPoint) * grid.scale;
  }
};

/// The error of a layer's result: in the whole model, on the reference's
/// inputs, and from rounding those inputs alone.
struct ResultErrors {
  std::optional<Energies> accumulated, own, ownOfInputs;
};

/// Its errors are those of its worst results.
struct ReportedLayer : ResultErrors {
  /// Takes the worst accumulated error and the worst own error of `results`.
  void takeWorstErrors();

  std::string name, kind, scheme;
  bool isQuantized = false;
  /// Whether the layer has a weight or multiplies matrices. No rule is
  /// suggested for any other.
  bool isAdvisable = false;
  /// The cheapest scheme that changes only its narrow weights to 8 bits, and
  /// the cheapest that gives its static inputs more bits. Either may be empty.
  std::string widerWeights, widerInputs;
  /// Indices of the ranges of its inputs.
  SmallVector<size_t, 2> ranges;
  /// For each of its f32 results.
  std::vector<ResultErrors> results;
  /// The own errors of the first result again, through a softmax, if that may
  /// become logits.
  std::optional<ErrorSums> ownScores, scoresOfInputs;
  /// Why `accumulated` or `own` is missing.
  std::string note;
  std::optional<double> milliseconds;
};

struct ReportedOutput {
  std::string name;
  OutputKind kind = OutputKind::Values;
  ErrorSums sums = {};
  /// The layer whose sums it holds. Empty unless the layers are measured.
  std::string head = {};
};

/// Ranges that are one, since layers copy integers between them.
struct ReportedGroup {
  SmallVector<size_t> ranges, layers;
};

struct ReportedModel {
  std::string path;
  int64_t weightBytes = 0;
  double milliseconds = 0;
};

struct ReportData {
  ReportedModel model, reference;
  std::string device;
  size_t numSamples = 0;
  std::vector<ReportedOutput> outputs;
  std::vector<ReportedLayer> layers;
  std::vector<ReportedRange> ranges;
  std::vector<ReportedGroup> groups;
  /// They say which schemes the rules may name.
  TargetConstraints constraints = TargetConstraints::getNone();
  bool allowsFloat = true;
  /// YAML rules, or empty.
  std::string recipe;
  /// Why the errors of layers mislead, or empty.
  std::string warning;

  /// Over all static inputs of the layer.
  std::optional<double> getClippedShare(const ReportedLayer &layer) const;
};

/// Bin i counts the nonzero values in [start + i width, start + (i + 1) width).
struct CoarseHistogram {
  explicit CoarseHistogram(const Histogram &fine);

  double start = 0, width = 0;
  std::vector<uint64_t> counts;
};

/// Sets the recipe to rules that widen the layers with the largest error of
/// their own, or else sets the warning.
void advise(ReportData &report);

void writeJsonReport(raw_ostream &os, const ReportData &report);
void writeHtmlReport(raw_ostream &os, const ReportData &report);

/// The quantize op of the Q/DQ pair whose result is `value`, or null.
QuantizeOp getRounding(Value value);

/// Fills in the layers, ranges and groups of `report`, without measurements.
/// Returns the op of each range.
SmallVector<QuantizeOp> survey(ArrayRef<Layer> layers, ReportData &report);

/// `text` for an element or a quoted attribute, with control characters shown.
std::string escapeMarkup(StringRef text);

/// The accumulated and the own SQNR of each layer, in program order.
void plotErrors(raw_ostream &os, ArrayRef<ReportedLayer> layers);

/// The histogram, on a log scale, over the chosen range.
void plotRange(raw_ostream &os, const ReportedRange &range);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_REPORT_REPORTDATA_H

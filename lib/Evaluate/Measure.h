//===- Measure.h - How far a result is from its reference -------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_MEASURE_H
#define QGRAPH_LIB_EVALUATE_MEASURE_H

#include "Formats/Tensors/Tensor.h"
#include "mlir/Support/LLVM.h"

#include <cmath>
#include <optional>
#include <vector>

namespace mlir::qgraph {

enum class OutputKind {
  /// Measured by SQNR.
  Values,
  /// Also, 10 dB more kindly, by the SQNR of each part without its mean.
  Variations,
  /// Also by what a softmax over the last axis makes of them.
  Logits,
  /// Integers, of which a near one is as wrong as a far one.
  Labels
};

/// A loss is the noise's share of the signal, or what counts as such. This one
/// is far above any real loss, and still finite in sums.
constexpr double kRuinedLoss = 1e30;

inline double toLoss(double decibels) { return std::pow(10, -decibels / 10); }
inline double toDecibels(double loss) { return -10 * std::log10(loss); }

/// Sums over the elements x of a result and y of its reference.
struct ErrorSums {
  /// Each of `visible` stands for an equal part of the elements, and is false
  /// where they are padding. It may be empty. The shapes must be equal.
  static ErrorSums compare(const HostTensor &actual, const HostTensor &expected,
                           bool takesSoftmax, ArrayRef<bool> visible = {});
  ErrorSums &operator+=(const ErrorSums &other);

  double getSqnr() const;
  double getCosine() const;
  /// The share of rows whose maximum is in the same place.
  std::optional<double> getAgreement() const;
  /// The mean of KL(softmax(y) || softmax(x)), in nats.
  double getDivergence() const;
  double getEqualShare() const;
  /// Whether a softmax of the reference is neither flat nor saturated.
  bool looksLikeLogits() const;

  /// The worst part's noise, as a share of the variation about its mean.
  double getPartLoss() const;

  /// 20 dB, a KL of 0.03 and a tenth of wrong labels are all a loss of 0.01.
  double getLoss(OutputKind kind) const;
  /// Such as "SQNR 31.25 dB, cosine 0.999625, top-1 agreement 97.0% (97/100)".
  std::string describe(OutputKind kind) const;

  /// sum(y^2), sum((x - y)^2), sum(x^2), sum(x y) and sum(y).
  double signal = 0, noise = 0, energy = 0, product = 0, sum = 0;
  /// `nonzero` counts those of which x or y is not 0.
  int64_t elements = 0, differing = 0, nonzero = 0;
  /// Elements whose x is not finite though y is, and whose y is not finite.
  int64_t broken = 0, undefined = 0;
  int64_t rows = 0, agreeing = 0;
  /// Over the rows that took a softmax: the KL from the reference, the variance
  /// of y, the entropy of softmax(y), and its KL from equal probabilities.
  int64_t softmaxRows = 0;
  double divergence = 0, variance = 0, entropy = 0, sharpness = 0;
  /// For variations: the same sums over each part, which has no parts itself.
  std::vector<ErrorSums> parts;
};

bool isAllZero(StringRef bytes);

/// Whether the exponentials of the first row add up to 1.
bool holdsLogProbabilities(const HostTensor &tensor);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_MEASURE_H

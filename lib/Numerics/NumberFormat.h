//===- NumberFormat.h - How codes stand for real numbers --------*- C++ -*-===//

#ifndef QGRAPH_LIB_NUMERICS_NUMBERFORMAT_H
#define QGRAPH_LIB_NUMERICS_NUMBERFORMAT_H

#include "Dialect/Common.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Dialect/QKernel.h"

#include <algorithm>

namespace mlir::qgraph {

/// The numbers that a scale may be.
enum class ScaleType { F32, F16, PowerOfTwo };

/// A set of codes, and the rules that choose their scale and round to them:
///
///   real = (code - zeroPoint) * scale
///
/// A Grid adds one scale and zero point. The ranges here all include 0.
struct NumberFormat {
  /// The width of the type that stores a code.
  unsigned bits = 8;
  int64_t min = 0, max = 0;
  /// Decides for a range such as [0, 127], which fits either sign.
  bool isDeclaredUnsigned = false;
  /// Real zero lies in the middle of the codes, whatever the range.
  bool symmetric = false;
  /// As in qgraph.quantize.
  bool divide = false;
  Rounding rounding = Rounding::Even;
  ScaleType scaleType = ScaleType::F32;
  /// For the range [0, 0], which any scale represents.
  float scaleOfZeros = kMinScale;

  /// With every code of a storage type.
  static NumberFormat forStorage(unsigned bits, bool isUnsigned);
  static NumberFormat get(SpecAttr spec);
  static NumberFormat get(FixedSpecAttr spec);
  static NumberFormat get(QuantizeOp op);
  static NumberFormat get(DequantizeOp op);
  static NumberFormat get(qkernel::EncodingAttr encoding);

  bool isUnsigned() const {
    return isDeclaredUnsigned || max > llvm::maxIntN(bits);
  }
  /// One less than the number of codes.
  int64_t countSteps() const { return max - min; }
  /// Whether there are fewer than 128 codes. Weights that are so coarse
  /// need other algorithms, and another search, than those of 8 bits.
  bool isLowBit() const { return countSteps() < INT8_MAX; }
  int64_t getMiddleCode() const { return (min + max + 1) / 2; }
  /// Whether the negative of each code is a code too.
  bool isBalanced() const { return min == -max; }

  //===--------------------------------------------------------------------===//
  // Choosing parameters, by the equations of #qgraph.spec. Parameters that are
  // stored are computed in float, and estimates of error in double.
  //===--------------------------------------------------------------------===//

  /// The distance between codes that cover exactly [low, high].
  template <typename Real>
  Real getStep(Real low, Real high) const {
    auto steps = Real(countSteps());
    return symmetric ? std::max(-low, high) / (steps / 2)
                     : (high - low) / steps;
  }
  template <typename Real>
  Real chooseScale(Real low, Real high) const {
    Real step = getStep(low, high);
    Real scale = step == 0 ? scaleOfZeros : std::max<Real>(step, kMinScale);
    // Clipping tries many ranges for each group, so f32 takes no call.
    return scaleType == ScaleType::F32 ? scale : Real(roundScaleUp(scale));
  }
  template <typename Real>
  Real chooseZeroPoint(Real scale, Real low) const {
    if (symmetric)
      return Real(isUnsigned() ? getMiddleCode() : 0);
    return std::clamp(Real(min) - std::nearbyint(low / scale), Real(min),
                      Real(max));
  }
  /// The least scale of the scale type that is not below `scale`.
  double roundScaleUp(double scale) const;
  /// Whether the scale type keeps enough bits of `scale`.
  bool holdsScale(float scale) const;
  /// A scale that is found at run time is the largest magnitude over this.
  float getDynamicDivisor() const {
    return float(countSteps()) / (isUnsigned() ? 1.0F : 2.0F);
  }

  //===--------------------------------------------------------------------===//
  // Rounding
  //===--------------------------------------------------------------------===//

  /// x / scale, rounded as qgraph.quantize does, but not yet clamped.
  float roundToSteps(float x, float scale) const {
    float steps = divide ? x / scale : x * (1 / scale);
    if (isFixedPoint(rounding))
      return std::floor(steps) + float(steps - std::floor(steps) >= 0.5F);
    return rounding == Rounding::Away ? std::round(steps)
                                      : std::nearbyint(steps);
  }
  /// What qgraph.quantize makes of `x`.
  int64_t quantize(float x, float scale, double zeroPoint) const {
    float steps = roundToSteps(x, scale);
    return int64_t(std::clamp((std::isnan(steps) ? 0 : steps) + zeroPoint,
                              double(min), double(max)));
  }
  /// The code nearest to `steps + zeroPoint`, with ties to an even number of
  /// steps. It is for codes of up to 16 bits, and vectorizes.
  float findNearestCode(float steps, float zeroPoint) const {
    // Adding this drops the fraction, with no need for SSE4.
    constexpr float kRounder = 0x1.8p23F;
    float least = float(min) - zeroPoint, most = float(max) - zeroPoint;
    steps = steps > least ? steps : least;
    steps = steps < most ? steps : most;
    return ((steps + kRounder) - kRounder) + zeroPoint;
  }
  /// Whether `quantize` and `findNearestCode` agree on all but NaN.
  bool quantizesToNearest() const {
    return bits <= 16 && !divide && rounding == Rounding::Even;
  }
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_NUMERICS_NUMBERFORMAT_H

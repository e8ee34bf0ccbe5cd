//===- Grid.h - The values that codes stand for -----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_NUMERICS_GRID_H
#define QGRAPH_LIB_NUMERICS_GRID_H

#include "Numerics/NumberFormat.h"
#include "Numerics/Range.h"

namespace mlir::qgraph {

/// A number format with one scale and zero point.
struct Grid {
  float scale = 1, zeroPoint = 0;
  NumberFormat format = {};

  /// The finest grid that covers `range` and 0, so that padding is exact.
  static Grid choose(const NumberFormat &format, Range range) {
    range.include(0);
    float scale = format.chooseScale(range.low, range.high);
    return {scale, format.chooseZeroPoint(scale, range.low), format};
  }
  static Grid get(qkernel::EncodingAttr encoding) {
    return {encoding.getScaleValue(), float(encoding.getZeroPoint()),
            NumberFormat::get(encoding)};
  }
  static Grid get(FixedSpecAttr spec) {
    return {float(spec.getScale().getValueAsDouble()),
            float(spec.getZeroPoint()), NumberFormat::get(spec)};
  }

  /// What qgraph.quantize makes of `value`.
  int64_t quantize(float value) const {
    return format.quantize(value, scale, zeroPoint);
  }
  /// The nearest code, for loops over many values. Ties go to even, whatever
  /// the format's rounding.
  float encode(float value) const {
    return format.findNearestCode(value * (1 / scale), zeroPoint);
  }
  float decode(float code) const { return (code - zeroPoint) * scale; }
  /// From the value of the lowest code to that of the highest.
  Range getRange() const {
    return {decode(float(format.min)), decode(float(format.max))};
  }
  bool operator==(const Grid &other) const {
    return scale == other.scale && zeroPoint == other.zeroPoint &&
           format.min == other.format.min && format.max == other.format.max;
  }
};

inline bool clipsWeights(SpecAttr spec) {
  return spec.getObserver().equals_insensitive("mse");
}

/// The part of `whole` whose grid gives the least sum of importance * error^2.
/// An empty `importance` is 1 everywhere.
Range clipRange(ArrayRef<float> values, ArrayRef<float> importance, Range whole,
                const NumberFormat &format);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_NUMERICS_GRID_H

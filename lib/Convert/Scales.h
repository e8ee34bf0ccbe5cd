//===- Scales.h - Choosing scales and zero points ---------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CONVERT_SCALES_H
#define QGRAPH_LIB_CONVERT_SCALES_H

#include "Analysis/Constants.h"
#include "Annotate/Sites.h"
#include "Numerics/Grid.h"

namespace mlir::qgraph {

/// One scale and zero point for each index of an annotation's axes.
struct Parameters {
  NumberFormat format;
  std::vector<float> scales = {};
  std::vector<int32_t> zeroPoints = {};
  /// The scales are found at run time, and the vectors are empty.
  bool dynamic = false;

  Grid getGrid(size_t index) const {
    return {scales[index], float(zeroPoints[index]), format};
  }
  void append(const Grid &grid) {
    scales.push_back(grid.scale);
    zeroPoints.push_back(int32_t(grid.zeroPoint));
  }
};

/// The values of an annotated constant, without the axes it is broadcast along.
struct AnnotatedConstant {
  SmallVector<int64_t> storedAxes, shape;
  std::vector<float> values;
  /// Over `shape`, into the annotation's scales.
  SmallVector<int64_t> scaleStrides;

  /// Calls `visit(value, index of its scale)` for each value, in order.
  template <typename Visit>
  void forEach(Visit &&visit) const {
    forEachRow([&](ArrayRef<float> row, int64_t scale) {
      for (float value : row)
        visit(value, scale);
    });
  }
  /// The same for consecutive values that have one scale.
  template <typename Visit>
  void forEachRow(Visit &&visit) const {
    ArrayRef<int64_t> outer = shape;
    int64_t length = 1;
    for (; !outer.empty() && scaleStrides[outer.size() - 1] == 0;
         outer = outer.drop_back())
      length *= outer.back();
    const float *next = values.data();
    forEachOffset(outer, scaleStrides, 0, [&](int64_t scale) {
      visit(ArrayRef(next, length), scale);
      next += length;
    });
  }
};

/// Reports values that are missing or not finite.
FailureOr<AnnotatedConstant> readAnnotatedConstant(AnnotateOp op);

/// Applies the group's spec to the ranges of its members. Dynamic specs get no
/// scales.
FailureOr<Parameters> chooseParameters(const SharingGroup &group);

/// How many codes the values in `range` can take under a per-tensor scale.
int64_t countLevels(ArrayRef<float> range, const Parameters &parameters);
/// Warns of each member whose range gets only a few of its group's codes.
void warnOfLostLevels(const SharingGroup &group, const Parameters &parameters);

/// Widens `weight` until the derived `bias` fits int32 with room to accumulate.
/// Returns how many scales lose precision by that.
FailureOr<int64_t> fitBias(AnnotateOp bias, float inputScale,
                           Parameters &weight);
Parameters deriveParameters(float inputScale, const Parameters &weight);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CONVERT_SCALES_H

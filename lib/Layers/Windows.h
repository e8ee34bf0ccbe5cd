//===- Windows.h - What convolutions and pools share ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_LAYERS_WINDOWS_H
#define QGRAPH_LIB_LAYERS_WINDOWS_H

#include "qgraph/Matching.h"

namespace mlir::qgraph {

/// An input axis indexed by `position * stride + offset * dilation`.
struct WindowAxis {
  int64_t axis = 0;
  int64_t positionLoop = -1, offsetLoop = -1;
  int64_t stride = 1, dilation = 1;
};

/// The first input of a convolution or pool, by how its axes are indexed.
struct WindowedInput {
  SmallVector<WindowAxis, 2> windows;
  /// 1 if there is one window, which then counts as the width.
  size_t firstDim = 0;
  /// Pairs of axis and loop.
  SmallVector<std::pair<int64_t, int64_t>> plain;
};

/// Fails without a window axis, or with too many. The kernels take two.
std::optional<WindowedInput> analyzeWindows(linalg::LinalgOp op,
                                            size_t mostWindows = 2);
/// Fills in the window, and checks that it yields the op's result shape.
bool setWindow(Layer &layer, linalg::LinalgOp op, const WindowedInput &input);
/// Whether only convolutions and pools read `value`, so that quantizing what it
/// is made from affects no float op.
bool feedsOnlyWindows(Value value);
/// Takes over a spatial tensor.pad before the layer, if its value is accepted.
void absorbPadding(Layer &layer, function_ref<bool(double)> acceptsValue);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LAYERS_WINDOWS_H

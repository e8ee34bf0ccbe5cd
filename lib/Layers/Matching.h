//===- Matching.h - The built-in matchers -----------------------*- C++ -*-===//
//
// Layers are recognized by their indexing maps and bodies, so a named op and a
// generic are one case.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_LAYERS_MATCHING_H
#define QGRAPH_LIB_LAYERS_MATCHING_H

#include "Analysis/Queries.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

std::optional<Layer> matchBuiltinLayer(Operation *op);

/// A linear, matmul or conv2d layer made of `op` alone, whatever its init.
std::optional<Layer> matchProduct(Operation *op);

/// A chain of reshapes and transposes, a slice or a pad. These are matched
/// last, since other layers take over some of them.
std::optional<Layer> matchView(Operation *op,
                               const DenseSet<Operation *> &claimed);

/// What a tensor.pad pads with, or what fills the tensor that a
/// tensor.insert_slice writes into.
std::optional<double> getPaddingValue(Operation *op);

/// The one op of the body, if it combines the first input with the init.
Operation *getCombiner(linalg::LinalgOp op);

/// The axes of a linear or conv2d result that count output channels.
ArrayRef<int64_t> getChannelAxes(const Layer &layer);

//===----------------------------------------------------------------------===//
// Shared by the matchers
//===----------------------------------------------------------------------===//

/// A layer made of `op` alone, without operands so far.
Layer createLayer(StringRef kind, Operation *op);

/// Makes an operand of each place where the layer's ops read `input`.
void addReadsOf(Value input, Layer &layer);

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

/// Fails unless there are one or two window axes.
std::optional<WindowedInput> analyzeWindows(linalg::LinalgOp op);
/// Fills in the window, and checks that it yields the op's result shape.
bool setWindow(Layer &layer, linalg::LinalgOp op, const WindowedInput &input);
/// Whether only convolutions and pools read `value`, so that quantizing what it
/// is made from affects no float op.
bool feedsOnlyWindows(Value value);
/// Takes over a spatial tensor.pad before the layer, if its value is accepted.
void absorbPadding(Layer &layer, function_ref<bool(double)> acceptsValue);

/// Takes over the op that spreads the input of a transposed convolution.
void absorbSpreading(Layer &layer);

std::optional<Layer> matchContraction(linalg::LinalgOp op);
std::optional<Layer> matchConvolution(linalg::LinalgOp op);
std::optional<Layer> matchConcat(Operation *op);
std::optional<Layer> matchGather(Operation *op);
std::optional<Layer> matchBilinear(Operation *op);
std::optional<Layer> matchSoftmax(Operation *op);
std::optional<Layer> matchFunction(linalg::LinalgOp op);
std::optional<Layer> matchPool(linalg::LinalgOp op);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LAYERS_MATCHING_H

//===- Matching.h - The built-in matchers -----------------------*- C++ -*-===//
//
// Layers are recognized by their indexing maps and bodies, so a named op and a
// generic are one case.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_LAYERS_MATCHING_H
#define QGRAPH_LIB_LAYERS_MATCHING_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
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

/// The one value of all elements, also for a fill of dynamic size.
std::optional<double> readFill(Value tensor);

/// out + a * b, and nothing else.
bool isMultiplyAccumulate(Block &body);

/// The one op of the body, if it combines the first input with the init.
Operation *getCombiner(linalg::LinalgOp op);

/// Whether `value` views an annotated or a quantized tensor, which no rewrite
/// may rescale.
bool hasFixedScale(Value value);
/// Whether an accumulator's init is all zeros, or undefined.
bool isZeroInit(Value init);
/// Whether `value` is a constant that varies only along `channelAxes`.
bool isBias(Value value, ArrayRef<int64_t> channelAxes);
/// The axes of a linear or conv2d result that count output channels.
ArrayRef<int64_t> getChannelAxes(const Layer &layer);

/// The only use of `value`, not counting queries of its shape and inits that
/// are overwritten. Null if there are more or none.
OpOperand *getOnlyUse(Value value);
/// Whether `use` reads elements, rather than just a shape.
bool readsElements(OpOperand &use);

//===----------------------------------------------------------------------===//
// Shared by the matchers
//===----------------------------------------------------------------------===//

/// A layer made of `op` alone, without operands so far.
Layer createLayer(StringRef kind, Operation *op);

/// Makes an operand of each place where the layer's ops read `input`.
void addReadsOf(Value input, Layer &layer);

/// Whether `op` reduces one tensor, as for a mean or a variance.
bool computesStatistic(Operation *op);
/// Whether `value` is a function of such a reduction alone.
bool isStatistic(Value value);

/// Which axis of an operand each loop indexes, or -1. Fails unless every axis
/// is indexed by one loop, or is a unit axis indexed by 0.
std::optional<SmallVector<int64_t>> getAxisOfLoop(linalg::LinalgOp op,
                                                  OpOperand *operand);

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

//===- Matching.h - Helpers for a matcher of linalg ops ---------*- C++ -*-===//
//
// They read indexing maps and bodies, so a named op and a generic are one case.
// The built-in matchers are written with them.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_MATCHING_H
#define QGRAPH_MATCHING_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

//===----------------------------------------------------------------------===//
// Building a layer
//===----------------------------------------------------------------------===//

/// A layer made of `op` alone, with its first result. Its operands so far are
/// `activations`, without layouts.
Layer createLayer(StringRef kind, Operation *op,
                  ArrayRef<OpOperand *> activations = {});

/// Adds `op`, which reads the layer's result, and takes its result instead.
void extendLayer(Layer &layer, Operation *op);

/// Makes an activation of each place where the layer's ops read `input`.
void addReadsOf(Value input, Layer &layer);

/// The linear, matmul, conv1d or conv2d layer made of `op` alone, whatever its
/// init, with the layouts of its operands.
std::optional<Layer> matchProduct(Operation *op);

/// The softmax whose first op is `op`, in any decomposition.
std::optional<Layer> matchSoftmax(Operation *op);

//===----------------------------------------------------------------------===//
// Following values
//===----------------------------------------------------------------------===//

/// Whether `use` reads elements, rather than just a shape.
bool readsElements(OpOperand &use);

/// The only use of `value`, not counting queries of its shape and inits that
/// are overwritten. Null if there are more or none.
OpOperand *getOnlyUse(Value value);

/// Whether `value` is computed from constants alone. They may be elided.
bool isConstant(Value value);

/// The one value of all elements, also for a fill of dynamic size.
std::optional<double> readFill(Value tensor);

/// Whether an accumulator's init is all zeros, or undefined.
bool isZeroInit(Value init);

/// Whether `value` is a constant that varies only along `channelAxes`.
bool isBias(Value value, ArrayRef<int64_t> channelAxes);

//===----------------------------------------------------------------------===//
// Reading one op
//===----------------------------------------------------------------------===//

/// Whether `op` is a linalg op with one result, and only ranked f32 operands.
bool isOnF32Tensors(Operation *op);

/// `op`, if it writes each element of one ranked tensor once, in order, without
/// reading its init or its position.
linalg::LinalgOp asElementwise(Operation *op);

/// Whether element i of the result reads element i of `operand`.
bool isPointwise(linalg::LinalgOp op, OpOperand *operand);

/// The scalar that the body of `op` yields for the first result.
inline Value getYielded(linalg::LinalgOp op) {
  return op.getBlock()->back().getOperand(0);
}

/// The operand of `op` whose element is `scalar`, or null.
OpOperand *getOperandOf(linalg::LinalgOp op, Value scalar);

/// The one f32 op in the body of an elementwise op, if it combines two inputs.
Operation *matchBinary(Operation *op);

/// The one op of the body, if it combines the first input with the init.
Operation *getCombiner(linalg::LinalgOp op);

/// Whether the body computes out + a * b, and nothing else.
bool isMultiplyAccumulate(Block &body);

/// Which axis of an operand each loop indexes, or -1. Fails unless every axis
/// is indexed by one loop, or is a unit axis indexed by 0.
std::optional<SmallVector<int64_t>> getAxisOfLoop(linalg::LinalgOp op,
                                                  OpOperand *operand);

} // namespace mlir::qgraph

#endif // QGRAPH_MATCHING_H

//===- Kinds.h - The built-in layer kinds, by family ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_LAYERS_KINDS_H
#define QGRAPH_LIB_LAYERS_KINDS_H

#include "qgraph/Layer.h"

namespace mlir::qgraph {

constexpr StringLiteral kConvolutionKinds[] = {
    "conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d"};
constexpr StringLiteral kPoolKinds[] = {"max_pool2d", "avg_pool2d"};
/// Each result is an element of the one input, or a constant.
constexpr StringLiteral kViewKinds[] = {"reshape", "transpose", "pixel_shuffle",
                                        "slice",   "pad",       "gather"};
/// Each result is a function of one element.
constexpr StringLiteral kFunctionKinds[] = {
    "sigmoid", "tanh", "silu", "hardswish", "hardsigmoid", "gelu", "unary"};

inline bool isConvolution(const Layer &layer) {
  return llvm::is_contained(kConvolutionKinds, layer.kind);
}

inline bool isProduct(const Layer &layer) {
  return layer.kind == "linear" || layer.kind == "matmul" ||
         layer.kind == "moe" || isConvolution(layer);
}

inline bool isView(const Layer &layer) {
  return llvm::is_contained(kViewKinds, layer.kind);
}

/// Whether the result holds every element of the input, and nothing else.
inline bool isRearrangement(const Layer &layer) {
  return layer.kind == "reshape" || layer.kind == "transpose" ||
         layer.kind == "pixel_shuffle";
}

inline bool isFunction(const Layer &layer) {
  return llvm::is_contained(kFunctionKinds, layer.kind);
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LAYERS_KINDS_H

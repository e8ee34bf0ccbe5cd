//===- Kernels.h - For schemes that build kernels of their own --*- C++ -*-===//

#ifndef QGRAPH_KERNELS_H
#define QGRAPH_KERNELS_H

#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Dialect/QKernel.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// Null unless the op exists, and is 8- or 16-bit, per-tensor and constant.
qkernel::EncodingAttr getEncoding(QuantizeOp op);
qkernel::EncodingAttr getEncoding(DequantizeOp op);

/// Builds a qkernel.lookup for a layer that applies `function` to each element
/// of its one input, and returns what replaces the layer's result. Null unless
/// that input and the layer's only reader have 8 bits.
Value buildTable(OpBuilder &builder, const Layer &layer,
                 function_ref<float(float)> function);

} // namespace mlir::qgraph

#endif // QGRAPH_KERNELS_H

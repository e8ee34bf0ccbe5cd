//===- Encodings.h - Per-tensor quantization as kernels see it --*- C++ -*-===//

#ifndef QGRAPH_LIB_SCHEMES_ENCODINGS_H
#define QGRAPH_LIB_SCHEMES_ENCODINGS_H

#include "Numerics/Grid.h"
#include "Numerics/QuantizeOps.h"
#include "qgraph/Kernels.h"

namespace mlir::qgraph {

/// Whether both exist, and give each integer the same real value.
bool hasSameScale(qkernel::EncodingAttr a, qkernel::EncodingAttr b);

/// The quantize op that is the only reader of `value`, or null.
QuantizeOp getOnlyQuantize(Value value);

/// Builds the constants for the scale and the zero point of `grid`.
QuantizeOps createQuantizeOps(OpBuilder &builder, Location loc,
                              const Grid &grid);

/// Emits float(code - zeroPoint) * scale on scalars. `zeroPoint` may be null.
Value decodeScalar(ImplicitLocOpBuilder &b, Value code, Value scale,
                   Value zeroPoint, bool isUnsigned);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SCHEMES_ENCODINGS_H

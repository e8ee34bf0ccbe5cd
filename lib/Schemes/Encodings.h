//===- Encodings.h - Per-tensor quantization as kernels see it --*- C++ -*-===//

#ifndef QGRAPH_LIB_SCHEMES_ENCODINGS_H
#define QGRAPH_LIB_SCHEMES_ENCODINGS_H

#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

/// Null unless the op is 8- or 16-bit, per-tensor and constant.
qkernel::EncodingAttr getEncoding(QuantizeOp op);
qkernel::EncodingAttr getEncoding(DequantizeOp op);

/// Whether both exist, and give each integer the same real value.
bool hasSameScale(qkernel::EncodingAttr a, qkernel::EncodingAttr b);

/// The quantize op that is the only reader of `value`, or null.
QuantizeOp getOnlyQuantize(Value value);

/// What qgraph.quantize makes of `x`.
int64_t encode(float x, qkernel::EncodingAttr encoding);

/// Emits float(code - zeroPoint) * scale on scalars. `zeroPoint` may be null.
Value decodeScalar(ImplicitLocOpBuilder &b, Value code, Value scale,
                   Value zeroPoint, bool isUnsigned);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SCHEMES_ENCODINGS_H

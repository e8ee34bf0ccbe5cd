//===- ScalarCode.h - Rounding in upstream scalar ops -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_REFERENCE_SCALARCODE_H
#define QGRAPH_LIB_LOWERING_REFERENCE_SCALARCODE_H

#include "mlir/IR/Builders.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

Value createFloat(ImplicitLocOpBuilder &b, float value);

/// NaN stays NaN. An infinite bound emits nothing.
Value clampScalar(ImplicitLocOpBuilder &b, Value x, float low, float high);

/// The fields of a qgraph.quantize that are not operands.
struct RoundingRule {
  int64_t min, max;
  unsigned bits;
  bool divide;
  Rounding rounding;
};

/// What qgraph.quantize makes of `x`. `zeroPoint` is an i32.
Value encodeScalar(ImplicitLocOpBuilder &b, Value x, Value scale,
                   Value zeroPoint, const RoundingRule &rule);

/// The `encode` and `decode` of the qkernel dialect. `encoding` may be null.
Value encodeScalar(ImplicitLocOpBuilder &b, Value x,
                   qkernel::EncodingAttr encoding);
Value decodeScalar(ImplicitLocOpBuilder &b, Value code,
                   qkernel::EncodingAttr encoding);

/// `code - zero_point`, in the wider integer `type`.
Value centerScalar(ImplicitLocOpBuilder &b, Value code,
                   qkernel::EncodingAttr encoding, Type type);

/// A positive factor, as multiplier / 2^shift.
struct FixedPoint {
  explicit FixedPoint(double factor);
  int32_t multiplier = 0, shift = 0;
};

/// Encodes an integer sum without floats. `multiplier` and `shift` are i32, and
/// the real result is clamped to [low, high].
Value rescaleScalar(ImplicitLocOpBuilder &b, Value sum, Value multiplier,
                    Value shift, qkernel::EncodingAttr encoding, float low,
                    float high);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_REFERENCE_SCALARCODE_H

//===- Common.h - What both dialects and the passes agree on ----*- C++ -*-===//

#ifndef QGRAPH_LIB_DIALECT_COMMON_H
#define QGRAPH_LIB_DIALECT_COMMON_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

namespace mlir::qgraph {

constexpr StringLiteral kNameAttr = "qgraph.name";
constexpr StringLiteral kAliasesAttr = "qgraph.aliases";
constexpr StringLiteral kCenterAttr = "qgraph.center";
constexpr StringLiteral kLogitsAttr = "qgraph.logits";
constexpr StringLiteral kLayerAttr = "qgraph.layer";
constexpr StringLiteral kDecisionAttr = "qgraph.decision";
/// Only older files have this; see Decision.h.
constexpr StringLiteral kReasonAttr = "qgraph.reason";
constexpr StringLiteral kSchemeAttr = "qgraph.scheme";
constexpr StringLiteral kQuantizedAttr = "qgraph.quantized";
constexpr StringLiteral kPerTokenAttr = "qgraph.per_token";
constexpr StringLiteral kMayRoundAttr = "qgraph.may_round";
constexpr StringLiteral kCalibratedAttr = "qgraph.calibrated";
constexpr StringLiteral kRescaledAttr = "qgraph.rescaled";
constexpr StringLiteral kVersionAttr = "qgraph.version";
constexpr StringLiteral kExpandedAttr = "qgraph.expanded";
constexpr StringLiteral kProgramsAttr = "qgraph.programs";
constexpr StringLiteral kKernelAttr = "qgraph.kernel";
constexpr StringLiteral kNoAliasAttr = "qgraph.noalias";

/// The floor of every chosen scale. It only keeps reciprocals finite.
constexpr float kMinScale = 0x1p-100F;

/// Only a mask holds values beyond this.
constexpr float kMaskMagnitude = 1e30F;

inline bool isValidScale(float scale) {
  return scale > 0 && std::isnormal(scale) && std::isnormal(1 / scale);
}

inline LogicalResult verifyScale(function_ref<InFlightDiagnostic()> emitError,
                                 float scale) {
  if (isValidScale(scale))
    return success();
  return emitError() << "expected a normal, positive scale with a normal "
                        "reciprocal, but got "
                     << scale;
}

/// Checks that [min, max] fits `bits`, as signed or as unsigned numbers.
inline LogicalResult verifyRange(function_ref<InFlightDiagnostic()> emitError,
                                 int64_t min, int64_t max, unsigned bits) {
  bool fits = (llvm::isIntN(bits, min) && llvm::isIntN(bits, max)) ||
              (min >= 0 && llvm::isUIntN(bits, max));
  if (min < max && fits)
    return success();
  return emitError() << "expected a non-empty range of " << bits
                     << "-bit integers, but got [" << min << ", " << max << "]";
}

/// Real zero must be representable.
inline LogicalResult
verifyZeroPoint(function_ref<InFlightDiagnostic()> emitError, int64_t zeroPoint,
                int64_t min, int64_t max) {
  if (zeroPoint >= min && zeroPoint <= max)
    return success();
  return emitError() << "expected a zero point in [" << min << ", " << max
                     << "], but got " << zeroPoint;
}

/// Escapes control characters, so that a name cannot break its line.
inline std::string escapeControls(StringRef name) {
  std::string text;
  for (unsigned char c : name)
    text += c < 0x20 || c == 0x7f ? "\\" + llvm::utohexstr(c, false, 2)
                                  : std::string(1, static_cast<char>(c));
  return text;
}

/// Whether `test` holds for `root` or an op inside it.
inline bool containsOp(Operation *root, function_ref<bool(Operation *)> test) {
  return root
      ->walk([&](Operation *op) { return WalkResult(failure(test(op))); })
      .wasInterrupted();
}

inline RankedTensorType getTensorType(Value value) {
  return cast<RankedTensorType>(value.getType());
}

inline bool isF32Tensor(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && type.getElementType().isF32();
}

inline ArrayRef<int64_t> getShape(Value value) {
  return cast<ShapedType>(value.getType()).getShape();
}

/// Checks the shape of an operand or a result of `op`. An absent tensor passes.
inline LogicalResult expectShape(Operation *op, Value tensor, StringRef role,
                                 ArrayRef<int64_t> shape) {
  if (!tensor || succeeded(verifyCompatibleShape(getShape(tensor), shape)))
    return success();
  return op->emitOpError() << "expected " << role << " of type "
                           << getTensorType(tensor).clone(shape) << ", but got "
                           << tensor.getType();
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_DIALECT_COMMON_H

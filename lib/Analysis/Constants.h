//===- Constants.h - Reading and writing weights ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANALYSIS_CONSTANTS_H
#define QGRAPH_LIB_ANALYSIS_CONSTANTS_H

#include "Analysis/Evaluator.h"
#include "Analysis/Views.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Matching.h"

namespace mlir::qgraph {

struct StridedConstant : StridedView {
  Elements elements;

  /// The elements over `axes`, row-major, at index 0 of every other axis.
  template <typename T>
  std::vector<T> gather(ArrayRef<int64_t> axes) const {
    StridedView view = {pick(shape, axes), pick(strides, axes), offset};
    std::vector<T> values(ShapedType::getNumElements(view.shape));
    view.forEachRun(
        [&](int64_t from, int64_t stride, int64_t count, int64_t to) {
          elements.read(from, stride, count, values.data() + to);
        });
    return values;
  }
  template <typename T>
  std::vector<T> gatherAll() const {
    return gather<T>(llvm::to_vector(llvm::seq<int64_t>(shape.size())));
  }
  /// `axes`, and every other axis that is not a mere broadcast.
  SmallVector<int64_t> getStoredAxes(ArrayRef<int64_t> axes) const;
};

/// A view of a qgraph.dequantize of constants. All three have the view's shape.
struct QuantizedConstant {
  DequantizeOp op;
  StridedConstant codes, scales, zeroPoints;
};

/// The strides of a constant, which are known even if it is elided.
StridedView getConstantView(Value value);
/// Fails if `value` is not constant, is elided or is annotated.
std::optional<StridedConstant> readConstant(Value value);
/// For a value that is known to be readable.
StridedConstant requireConstant(Value value);

/// A constant operand of an elementwise op, indexed like the op's result.
std::optional<StridedConstant> readOverResult(linalg::LinalgOp op,
                                              OpOperand *operand);
/// The one value that all elements of a constant have by construction.
std::optional<double> readUniform(Value value);
std::optional<QuantizedConstant> readQuantizedConstant(Value value);

/// The bytes of a dense or resource attribute; one element for a splat. Fails
/// if they are elided or too few for the type.
std::optional<ArrayRef<char>> getStoredBytes(Attribute attribute);
/// Reports the first constant under `root` whose values are missing.
LogicalResult verifyHasValues(Operation *root, StringRef purpose);

/// Starts the name of each resource that createConstant makes.
constexpr StringLiteral kResourcePrefix = "q_";

/// Large constants become resources, so that they are never uniqued.
Value createConstant(OpBuilder &builder, Location loc, RankedTensorType type,
                     ArrayRef<char> bytes, const Twine &name);

template <typename T>
Value createConstant(OpBuilder &builder, Location loc, ArrayRef<int64_t> shape,
                     const std::vector<T> &values, const Twine &name) {
  Type element = std::is_floating_point_v<T>
                     ? Type(builder.getF32Type())
                     : Type(builder.getIntegerType(8 * sizeof(T)));
  return createConstant(builder, loc, RankedTensorType::get(shape, element),
                        {reinterpret_cast<const char *>(values.data()),
                         values.size() * sizeof(T)},
                        name);
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_CONSTANTS_H

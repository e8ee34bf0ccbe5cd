//===- Builders.h - Building common linalg ops ------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANALYSIS_BUILDERS_H
#define QGRAPH_LIB_ANALYSIS_BUILDERS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qgraph {

using ElementBody = function_ref<Value(ImplicitLocOpBuilder &, ValueRange)>;

/// A generic with one result. `maps` ends with that of `init`, and `body` gets
/// an element of each operand and returns the result's.
Value createGeneric(ImplicitLocOpBuilder &b, ValueRange inputs, Value init,
                    ArrayRef<AffineMap> maps,
                    ArrayRef<utils::IteratorType> iterators, ElementBody body);

/// An elementwise generic, which reads `inputs` through `maps`. `body` gets
/// their elements and that of the unused init, and returns the result's.
Value createMap(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                Type element, ValueRange inputs, SmallVector<AffineMap> maps,
                ElementBody body);

/// In the body of a linalg op, the index of each of its first `count` loops.
SmallVector<Value> createLoopIndices(ImplicitLocOpBuilder &b, size_t count);

/// A tensor whose elements are all `value`.
Value createFill(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                 TypedAttr value);
/// A tensor whose elements are all 0.
Value createZeroFill(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                     Type element);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_BUILDERS_H

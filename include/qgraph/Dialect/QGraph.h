//===- QGraph.h - The qgraph dialect ----------------------------*- C++ -*-===//

#ifndef QGRAPH_DIALECT_QGRAPH_H
#define QGRAPH_DIALECT_QGRAPH_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <memory>
#include <mutex>

#include "qgraph/Dialect/QGraphDialect.h.inc"
#include "qgraph/Dialect/QGraphEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "qgraph/Dialect/QGraphAttrs.h.inc"

#define GET_OP_CLASSES
#include "qgraph/Dialect/QGraphOps.h.inc"

namespace mlir::qgraph {

/// Whether integer sums are requantized by a multiplier and a shift.
inline bool isFixedPoint(Rounding rounding) {
  return rounding == Rounding::Shift || rounding == Rounding::DoubleShift;
}

/// The f32 scale that ends a row of codes from EncodeRowsOp.
constexpr int64_t kRowScaleBytes = 4;

/// What EncodeRowsOp makes of `rows`.
RankedTensorType getEncodedRowsType(RankedTensorType rows, unsigned bits);

/// The registry of type T that belongs to `context`. Extend one from a dialect
/// extension on QGraphDialect, before any pass runs.
template <typename T>
T &getRegistry(MLIRContext *context) {
  return context->getOrLoadDialect<QGraphDialect>()->getRegistry<T>();
}

} // namespace mlir::qgraph

#endif // QGRAPH_DIALECT_QGRAPH_H

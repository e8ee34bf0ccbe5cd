//===- QKernel.h - The qkernel dialect --------------------------*- C++ -*-===//

#ifndef QGRAPH_DIALECT_QKERNEL_H
#define QGRAPH_DIALECT_QKERNEL_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "qgraph/Dialect/QGraph.h"

#include "qgraph/Dialect/QKernelDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "qgraph/Dialect/QKernelAttrs.h.inc"

#include "qgraph/Dialect/QKernelInterfaces.h.inc"

#define GET_OP_CLASSES
#include "qgraph/Dialect/QKernelOps.h.inc"

namespace mlir::qkernel {

/// Whether a kernel's result is its integer sum times constant factors, and so
/// can be requantized by a multiplier and a shift.
bool endsInIntegerSum(Operation *kernel);

} // namespace mlir::qkernel

#endif // QGRAPH_DIALECT_QKERNEL_H

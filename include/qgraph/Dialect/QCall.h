//===- QCall.h - The qcall dialect ------------------------------*- C++ -*-===//

#ifndef QGRAPH_DIALECT_QCALL_H
#define QGRAPH_DIALECT_QCALL_H

#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "qgraph/Dialect/QGraph.h"

#include "qgraph/Dialect/QCallDialect.h.inc"
#include "qgraph/Dialect/QCallEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "qgraph/Dialect/QCallAttrs.h.inc"

namespace mlir::qcall {

/// Marks a kernel op that will run on the accelerator.
constexpr StringLiteral kOnDeviceAttr = "qcall.on_device";

/// One of the `arguments` of a qcall.invoke, with its tensor if it is a buffer.
struct CallArgument {
  CallArgument(Attribute attribute, Value tensor = nullptr)
      : attribute(attribute), tensor(tensor) {}
  Attribute attribute;
  Value tensor;
};

/// A qcall.invoke on tensors. The kernel's results are among them, in order.
struct RuntimeCall {
  StringRef callee;
  std::vector<CallArgument> arguments;
  bool isExternal = false;
};

struct Weights {
  /// Each is a constant or a qgraph.reconstruct. Only experts have several.
  SmallVector<Value> matrices;
  /// One for each output channel of integer matrices, else null.
  Value scales;
};

inline bool isOnDevice(Value buffer) {
  return isa_and_nonnull<DeviceAttr>(
      cast<BaseMemRefType>(buffer.getType()).getMemorySpace());
}

} // namespace mlir::qcall

#include "qgraph/Dialect/QCallInterfaces.h.inc"

#define GET_OP_CLASSES
#include "qgraph/Dialect/QCallOps.h.inc"

#endif // QGRAPH_DIALECT_QCALL_H

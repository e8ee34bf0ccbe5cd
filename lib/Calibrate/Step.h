//===- Step.h - A part of a function that runs alone ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_STEP_H
#define QGRAPH_LIB_CALIBRATE_STEP_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::qgraph {

struct Step {
  /// Takes the ops that compute `wanted` from the values at hand, among which
  /// are all arguments.
  static Step plan(ArrayRef<Value> wanted, function_ref<bool(Value)> isAtHand);

  /// A module whose function takes the inputs and returns the outputs. `copies`
  /// gets its ops and values.
  OwningOpRef<ModuleOp> outline(func::FuncOp function, IRMapping &copies) const;

  /// In program order.
  SmallVector<Operation *> ops;
  SetVector<Value> inputs;
  SmallVector<Value> outputs;
};

/// Makes `value` one more result of `function`, and returns its index.
unsigned appendResult(func::FuncOp function, Value value);

/// The argument of which `value` is the next state, if it replaces only a
/// slice, as in a key-value cache.
BlockArgument getUpdatedCache(Value value);

/// Whether a value should be stored between steps. Constants, views and fills
/// are computed again instead, since the matchers must see their ops.
bool isWorthKeeping(Value value);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_STEP_H

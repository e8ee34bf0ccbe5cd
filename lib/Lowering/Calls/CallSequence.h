//===- CallSequence.h - Runtime calls that stop at a failure ----*- C++ -*-===//
//
// A function keeps its status in a stack slot. Once that is an error, each call
// gets a null context, with which the runtime does nothing. This works inside
// any structured control flow, and needs no branches, on thousands of which
// LLVM takes quadratic time.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_LOWERING_CALLS_CALLSEQUENCE_H
#define QGRAPH_LIB_LOWERING_CALLS_CALLSEQUENCE_H

#include "Lowering/Calls/RuntimeBuilder.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::qgraph {

/// Has `op` run only if `condition` holds. Otherwise its result, if it has one,
/// is zero.
void runOnlyIf(RuntimeBuilder &b, Value condition, Operation *op);

/// Emits the calls of one function whose first argument is the context.
class CallSequence {
public:
  /// Leaves the builder at the start of `function`.
  CallSequence(func::FuncOp function, RuntimeBuilder &builder);

  Value loadStatus();
  /// Calls `symbol(context, arguments...)` if nothing has failed so far.
  void call(StringRef symbol, ArrayRef<Value> arguments) {
    callIf(nullptr, symbol, arguments);
  }
  /// Calls the runtime's `name`. An accelerator gets its own context, and its
  /// message moves to the function's.
  void callRuntime(const Twine &name, ArrayRef<Value> arguments,
                   bool onAccelerator = false);
  /// Fails the function with `message` unless `condition` holds.
  void check(Value condition, StringRef message);
  /// Leaves the function at once if a call has failed.
  void returnUnlessOk();
  /// After a failure buffers hold nothing valid: skips a load, store or copy,
  /// or ends a while loop.
  void skipAfterFailure(Operation *op);

  // These are on the stack, and valid for the next call.
  Value getSlot(Type type);
  /// A qrt_tensor.
  Value describe(Value data, qrt_dtype dtype, ArrayRef<OpFoldResult> shape);
  Value describe(Value data, qrt_dtype dtype, ArrayRef<int64_t> shape) {
    return describe(data, dtype, getAsIndexOpFoldResult(b.getContext(), shape));
  }

private:
  Value isOk(Value status);
  /// Returns whether the call was made. `context` defaults to that of the
  /// function.
  Value callIf(Value condition, StringRef symbol, ArrayRef<Value> arguments,
               Value context = nullptr);

  func::FuncOp function;
  RuntimeBuilder &b;
  Value statusSlot, accelerator;
  DenseMap<Type, Value> slots;
  SmallVector<Value> tensors;
  size_t usedTensors = 0;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_CALLS_CALLSEQUENCE_H

//===- ProgramEmitter.h - Prepare, run and destroy functions ----*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_CALLS_PROGRAMEMITTER_H
#define QGRAPH_LIB_LOWERING_CALLS_PROGRAMEMITTER_H

#include "Lowering/Calls/CallSequence.h"
#include "Lowering/Calls/Program.h"
#include "Lowering/Loops/SliceLoop.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::qgraph {

/// Turns the qcall ops of each run function into C calls, and adds the
/// functions that prepare and destroy its layers. A subclass says how its
/// runtime runs generated kernels.
class ProgramEmitter {
public:
  /// The calls go to qrt_`runtime`_*, and those on the device to
  /// qrt_`accelerator`_*.
  ProgramEmitter(ModuleOp module, StringRef runtime, StringRef accelerator = "")
      : module(module), b(module, runtime, accelerator) {}
  virtual ~ProgramEmitter() = default;

  LogicalResult emit();

protected:
  /// An entry of the weights table after the constants.
  struct Slot {
    /// A layer, a constant for the accelerator, or null for a subclass's own.
    Attribute source;
    /// The runtime's function that frees it.
    StringRef destroyer;
    bool onDevice = false;
  };

  virtual void emitLaunch(CallSequence &calls, qcall::LaunchOp op) = 0;
  virtual void emitLoad(CallSequence &calls, memref::LoadOp op) {
    calls.skipAfterFailure(op);
  }
  /// Runs before any layer is prepared, and may append slots.
  virtual void beginPrepare(CallSequence &calls, Value table) {}

  Value getSlotAddress(Value table, size_t slot) {
    return b.createEntry(table, int64_t(program->constants.size() + slot));
  }

  ModuleOp module;
  RuntimeBuilder b;
  Program *program = nullptr;
  func::FuncOp run;
  SmallVector<Slot> slots;
  /// Set while the calls of a qcall.slices are emitted.
  std::optional<SliceLoop> slices;

private:
  void addSlot(Attribute source, bool onDevice);
  void addSlots(qcall::InvokeOp op);
  func::FuncOp createFunction(StringRef suffix, unsigned arguments,
                              TypeRange results);
  Value passToPrepare(CallSequence &calls, Value table, Attribute argument);
  Value passToCall(CallSequence &calls, Attribute argument, bool onDevice);
  Value passBuffer(CallSequence &calls, Value buffer, Type element);
  void emitPrepare();
  void emitDestroy();
  void emitInvoke(CallSequence &calls, qcall::InvokeOp op);
  void emitOp(CallSequence &calls, Operation *op);
  void emitRun();

  /// The first slot of an argument of a call, on the host or on the device.
  DenseMap<std::pair<Attribute, int>, size_t> firstSlots;
  /// The place in the table of each constant that prepare reads.
  DenseMap<Attribute, size_t> constantIndices;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_CALLS_PROGRAMEMITTER_H

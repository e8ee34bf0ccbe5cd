//===- LoopEmitter.h - The body of a loop kernel ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_LOOPS_LOOPEMITTER_H
#define QGRAPH_LIB_LOWERING_LOOPS_LOOPEMITTER_H

#include "Lowering/Loops/LoopKernel.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qgraph {

/// The code of one element, and the loops around it. Subclasses share out the
/// rows.
class LoopEmitter {
public:
  LoopEmitter(const LoopKernel &kernel, RuntimeBuilder &builder)
      : kernel(kernel), b(builder) {}

protected:
  /// Creates the function, whose first arguments are `indices` indices, and
  /// imports all that the stages read.
  void begin(unsigned indices);
  Value import(Value outer);
  Value import(OpFoldResult extent);
  /// Moves into the loop over rows, and returns the positions of its row.
  SmallVector<Value> enterRow(scf::ForOp rows);
  /// The positions along `extents` of the row-major `index`.
  SmallVector<Value> delinearize(Value index, ArrayRef<OpFoldResult> extents);
  std::pair<Value, SmallVector<Value>>
  getAccess(const Stage &stage, OpOperand &operand, ValueRange positions);
  /// What the accumulator of `output` starts from.
  Value readStart(const Stage &stage, OpOperand &output, ValueRange positions);
  SmallVector<Value> emitBody(const Stage &stage, ValueRange positions,
                              ValueRange accumulators);
  /// All of the stage's loops after `outer`.
  void emitRest(const Stage &stage, ValueRange outer);

  const LoopKernel &kernel;
  RuntimeBuilder &b;
  func::FuncOp function;
  /// What the launch must pass.
  SmallVector<Value> arguments;

private:
  Value addArgument(Value outer);
  Value importAtAnyOffset(memref::SubViewOp slice);
  void emitElement(const Stage &stage, ValueRange positions);
  scf::LoopNest
  emitNest(const Stage &stage, ValueRange outer, size_t end, ValueRange initial,
           function_ref<SmallVector<Value>(ValueRange, ValueRange)>);

  IRMapping imported;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_LOOPS_LOOPEMITTER_H

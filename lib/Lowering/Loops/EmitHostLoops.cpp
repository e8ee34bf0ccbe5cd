//===- EmitHostLoops.cpp - A loop kernel on a range of rows ---------------===//

#include "Lowering/Loops/LoopEmitter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::qgraph {

namespace {
class HostEmitter : LoopEmitter {
public:
  using LoopEmitter::LoopEmitter;

  func::FuncOp emit();

private:
  Value collectAssertions();
};
} // namespace

/// A branch to an error would stop vectorization, so each assertion becomes a
/// running `and`. Returns the message of the first that failed, or null.
Value HostEmitter::collectAssertions() {
  SmallVector<cf::AssertOp> assertions;
  function.walk([&](cf::AssertOp op) { assertions.push_back(op); });
  Value message = b.createNull();
  for (cf::AssertOp assertion : llvm::reverse(assertions)) {
    auto entry =
        ImplicitLocOpBuilder::atBlockBegin(b.getLoc(), &function.front());
    Value held =
        memref::AllocaOp::create(entry, MemRefType::get({}, b.getI1Type()));
    memref::StoreOp::create(entry, arith::ConstantIntOp::create(entry, 1, 1),
                            held, ValueRange());
    ImplicitLocOpBuilder here(b.getLoc(), assertion);
    Value both = arith::AndIOp::create(
        here, memref::LoadOp::create(here, held, ValueRange()),
        assertion.getArg());
    memref::StoreOp::create(here, both, held, ValueRange());
    Value ok = memref::LoadOp::create(b, held, ValueRange());
    message = LLVM::SelectOp::create(b, ok, message,
                                     b.createString(assertion.getMsg()));
    assertion.erase();
  }
  return message;
}

func::FuncOp HostEmitter::emit() {
  OpBuilder::InsertionGuard guard(b);
  begin(/*indices=*/2);
  Block &entry = function.front();
  auto rows = scf::ForOp::create(b, entry.getArgument(0), entry.getArgument(1),
                                 arith::ConstantIndexOp::create(b, 1));
  b.setInsertionPointToStart(rows.getBody());
  SmallVector<Value> outer = delinearize(
      rows.getInductionVar(),
      ArrayRef(kernel.stages.front().extents).take_front(kernel.depth));
  for (const Stage &stage : kernel.stages)
    emitRest(stage, outer);

  b.setInsertionPointAfter(rows);
  func::ReturnOp::create(b, collectAssertions());
  function.setFunctionType(
      b.getFunctionType(entry.getArgumentTypes(), b.getPointerType()));
  return function;
}

func::FuncOp emitHostLoops(const LoopKernel &kernel, RuntimeBuilder &builder,
                           SmallVectorImpl<Value> &arguments) {
  return HostEmitter(kernel, builder, arguments).emit();
}

} // namespace mlir::qgraph

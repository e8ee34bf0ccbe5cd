//===- EmitHostCalls.cpp - Calls of the CPU's runtime ---------------------===//

#include "Lowering/Calls/Program.h"
#include "Lowering/Calls/ProgramEmitter.h"
#include "Lowering/Pass.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_EMITHOSTCALLS
#include "qgraph/LoweringPasses.h.inc"

namespace {
/// Hands each generated kernel to the runtime's threads, as a qrt_task.
class HostProgramEmitter : public ProgramEmitter {
public:
  HostProgramEmitter(ModuleOp module, StringRef accelerator)
      : ProgramEmitter(module, kHostRuntime, accelerator), symbols(module) {}

private:
  void emitLaunch(CallSequence &calls, qcall::LaunchOp op) override {
    b.setLoc(locateStep(op, describeLoops(symbols.lookup(op.getKernel()))));
    SmallVector<Value> fields;
    for (Value argument : op.getArguments())
      fields.push_back(slices ? slices->pass(argument) : b.toLlvm(argument));
    int64_t rows = getConstantIntValue(op.getCount()).value_or(0);
    fields.push_back(slices ? slices->getFirst(rows) : b.createI64(0));
    auto type = LLVM::LLVMStructType::getLiteral(
        b.getContext(), llvm::to_vector(ValueRange(fields).getTypes()));
    Value record = LLVM::PoisonOp::create(b, type);
    for (auto [index, field] : llvm::enumerate(fields))
      record = LLVM::InsertValueOp::create(b, record, field, int64_t(index));
    Value slot = calls.getSlot(type);
    LLVM::StoreOp::create(b, record, slot);

    func::FuncOp &task = tasks[op.getKernelAttr()];
    if (!task)
      task = createTask(op, type);
    Value address =
        func::ConstantOp::create(b, task.getFunctionType(), task.getName());
    calls.callRuntime("parallel_for",
                      {b.castTo(b.getPointerType(), address), slot,
                       slices ? slices->getCount(rows) : b.toI64(op.getCount()),
                       b.toI64(op.getItemCost())});
  }

  /// The task unpacks the kernel's arguments from a struct, and calls it.
  func::FuncOp createTask(qcall::LaunchOp op, Type argumentsType) {
    OpBuilder::InsertionGuard guard(b);
    auto task = func::FuncOp::create(
        op.getLoc(), "task",
        b.getFunctionType({b.getPointerType(), b.getI64Type(), b.getI64Type()},
                          b.getPointerType()));
    b.addPrivate(task);
    b.setInsertionPointToStart(task.addEntryBlock());
    Value fields = LLVM::LoadOp::create(b, argumentsType, task.getArgument(0));
    // The last field is the number of the first row.
    Value first = LLVM::ExtractValueOp::create(
        b, fields, int64_t(op.getArguments().size()));
    SmallVector<Value> arguments;
    for (Value bound : task.getArguments().drop_front())
      arguments.push_back(arith::IndexCastOp::create(
          b, b.getIndexType(), arith::AddIOp::create(b, first, bound)));
    for (auto [index, type] : llvm::enumerate(op.getArguments().getTypes()))
      arguments.push_back(b.castTo(
          type, LLVM::ExtractValueOp::create(b, fields, int64_t(index))));
    func::ReturnOp::create(
        b,
        func::CallOp::create(b, op.getKernel(), b.getPointerType(), arguments)
            .getResults());
    return task;
  }

  SymbolTable symbols;
  DenseMap<Attribute, func::FuncOp> tasks;
};

struct EmitHostCallsPass : impl::EmitHostCallsBase<EmitHostCallsPass> {
  using EmitHostCallsBase::EmitHostCallsBase;

  void runOnOperation() override {
    if (failed(HostProgramEmitter(getOperation(), accelerator).emit()))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph

//===- EmitHostCalls.cpp - Calls of the CPU's runtime ---------------------===//

#include "Lowering/Calls/Program.h"
#include "Lowering/Calls/ProgramEmitter.h"
#include "Lowering/Memory/Buffers.h"
#include "Lowering/Pass.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_EMITHOSTCALLS
#include "qgraph/LoweringPasses.h.inc"

/// Such a buffer travels as its address and its dynamic sizes, since each field
/// adds code to the entry point, which runs from beyond the caches.
static MemRefType getDenseType(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && buffer.getLayout().isIdentity() ? buffer : nullptr;
}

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
    for (Value argument : op.getArguments()) {
      MemRefType dense = getDenseType(argument.getType());
      if (!dense) {
        fields.push_back(b.toLlvm(argument));
        continue;
      }
      fields.push_back(slices ? slices->getData(argument)
                              : b.getData(argument));
      for (int64_t axis : llvm::seq(dense.getRank()))
        if (dense.isDynamicDim(axis))
          fields.push_back(b.toI64(getBufferSize(b, argument, axis)));
    }
    int64_t rows = getConstantIntValue(op.getCount()).value_or(1);
    fields.push_back(slices ? slices->getFirst(rows) : b.createI64(0));
    auto type = LLVM::LLVMStructType::getLiteral(
        b.getContext(), llvm::to_vector(ValueRange(fields).getTypes()));
    Value slot = calls.getSlot(type);
    for (auto [index, field] : llvm::enumerate(fields))
      LLVM::StoreOp::create(
          b, field,
          LLVM::GEPOp::create(b, b.getPointerType(), type, slot,
                              ArrayRef<LLVM::GEPArg>{0, int32_t(index)}));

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
    int64_t next = 0;
    auto takeField = [&]() -> Value {
      return LLVM::ExtractValueOp::create(b, fields, next++);
    };
    SmallVector<Value> arguments(2);
    for (Type type : op.getArguments().getTypes()) {
      Value field = takeField();
      MemRefType dense = getDenseType(type);
      SmallVector<Value> sizes(dense ? dense.getNumDynamicDims() : 0);
      std::generate(sizes.begin(), sizes.end(), takeField);
      arguments.push_back(dense ? b.createBuffer(dense, field, sizes)
                                : b.castTo(type, field));
    }
    // The last field is the number of the first row.
    Value first = takeField();
    for (unsigned bound : {0, 1})
      arguments[bound] = arith::IndexCastOp::create(
          b, b.getIndexType(),
          arith::AddIOp::create(b, first, task.getArgument(1 + bound)));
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

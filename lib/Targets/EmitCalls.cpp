//===- EmitCalls.cpp - The prepare, run and destroy functions -------------===//

#include "Targets/CallSequence.h"
#include "Targets/Lowering.h"
#include "Targets/RuntimeBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

namespace {
class ProgramEmitter {
public:
  ProgramEmitter(func::FuncOp run, Program &program, RuntimeBuilder &b)
      : run(run), program(program), b(b) {}

  void emit();

private:
  func::FuncOp createFunction(StringRef suffix, unsigned arguments,
                              TypeRange results);
  void emitPrepare();
  void emitDestroy();
  void emitInvoke(CallSequence &calls, qkernel::InvokeOp op);
  void emitLaunch(CallSequence &calls, qkernel::LaunchOp op);
  func::FuncOp createTask(qkernel::LaunchOp op, Type argumentsType);
  Value getLayerEntry(Value table, size_t layer) {
    return b.createEntry(table, int64_t(program.constants.size() + layer));
  }

  func::FuncOp run;
  Program &program;
  RuntimeBuilder &b;
  /// The calls with weights, and their slots in the weights table.
  DenseMap<Operation *, size_t> slots;
  /// The first call of each slot.
  SmallVector<qkernel::InvokeOp> layers;
  DenseMap<Attribute, size_t> constants;
  DenseMap<Attribute, func::FuncOp> tasks;
};
} // namespace

/// Calls on one packed matrix share it, and each brings its own descriptor.
static bool readsPackedMatrix(qkernel::InvokeOp op) {
  return op.getCallee().starts_with("packed_") ||
         op.getCallee() == "reconstruct";
}

func::FuncOp ProgramEmitter::createFunction(StringRef suffix,
                                            unsigned arguments,
                                            TypeRange results) {
  b.setInsertionPoint(run);
  auto function = func::FuncOp::create(
      b, program.name + suffix.str(),
      b.getFunctionType(SmallVector(arguments, b.getPointerType()), results));
  b.setInsertionPointToStart(function.addEntryBlock());
  return function;
}

void ProgramEmitter::emitPrepare() {
  func::FuncOp function = createFunction("_prepare", 2, b.getI32Type());
  Value table = function.getArgument(kWeights);
  CallSequence calls(function, b);
  for (qkernel::InvokeOp op : layers) {
    bool isPacked = readsPackedMatrix(op);
    calls.call(
        b.getSymbol((isPacked ? "packed" : op.getCallee()) + "_prepare"), [&] {
          constexpr int32_t kPackedDescriptor = sizeof(qrt_packed_desc);
          SmallVector<Value> arguments = {b.createWords(
              isPacked ? ArrayRef(kPackedDescriptor) : op.getDescriptor())};
          for (Attribute weight : op.getWeightsAttr()) {
            auto elements = dyn_cast<ElementsAttr>(weight);
            if (!elements) {
              arguments.push_back(b.createNull());
              continue;
            }
            Value data = LLVM::LoadOp::create(
                b, b.getPointerType(),
                b.createEntry(table, int64_t(constants[weight])));
            arguments.push_back(
                calls.describe(data, getRuntimeType(elements.getElementType()),
                               elements.getShapedType().getShape()));
          }
          arguments.push_back(getLayerEntry(table, slots[op]));
          return arguments;
        });
  }
  func::ReturnOp::create(b, calls.loadStatus());
}

void ProgramEmitter::emitDestroy() {
  Value table = createFunction("_destroy", 1, {}).getArgument(0);
  for (size_t layer : llvm::seq(layers.size())) {
    Value entry = getLayerEntry(table, layer);
    b.createCall(b.getSymbol("layer_destroy"), {},
                 Value(LLVM::LoadOp::create(b, b.getPointerType(), entry)));
    LLVM::StoreOp::create(b, b.createNull(), entry);
  }
  func::ReturnOp::create(b);
}

void ProgramEmitter::emitInvoke(CallSequence &calls, qkernel::InvokeOp op) {
  StringRef callee = op.getCallee();
  ArrayRef<int32_t> descriptor = op.getDescriptor();
  bool observes = callee == "observe";
  calls.call(observes ? kObserveSymbol.str() : b.getSymbol(callee), [&] {
    SmallVector<Value> arguments;
    if (op.getWeights())
      arguments = {LLVM::LoadOp::create(
          b, b.getPointerType(),
          getLayerEntry(run.getArgument(kWeights), slots[op]))};
    else if (callee == kSetOutput || callee == kCopyOutput)
      arguments = {run.getArgument(kOutputs), b.createI64(descriptor[0])};
    else if (observes)
      arguments = {b.createI64(descriptor[0])};
    else if (!descriptor.empty())
      arguments = {b.createWords(descriptor)};
    if (readsPackedMatrix(op) && !descriptor.empty())
      arguments.push_back(b.createWords(descriptor));

    auto buffer = op.getBuffers().begin();
    for (qrt_dtype dtype : op.getDtypes()) {
      arguments.push_back(dtype == QRT_NONE ? b.createNull()
                                            : calls.takeTensor());
      if (dtype != QRT_NONE)
        b.storeTensor(arguments.back(), *buffer++, dtype);
    }
    return arguments;
  });
}

/// The qrt_task that unpacks a kernel's arguments and calls it.
func::FuncOp ProgramEmitter::createTask(qkernel::LaunchOp op,
                                        Type argumentsType) {
  OpBuilder::InsertionGuard guard(b);
  auto task = func::FuncOp::create(
      op.getLoc(), "task",
      b.getFunctionType({b.getPointerType(), b.getI64Type(), b.getI64Type()},
                        b.getPointerType()));
  b.addPrivate(task);
  b.setInsertionPointToStart(task.addEntryBlock());
  SmallVector<Value> arguments;
  for (Value bound : task.getArguments().drop_front())
    arguments.push_back(arith::IndexCastOp::create(b, b.getIndexType(), bound));
  Value packed = LLVM::LoadOp::create(b, argumentsType, task.getArgument(0));
  for (auto [index, type] : llvm::enumerate(op.getArguments().getTypes()))
    arguments.push_back(b.castTo(
        type, LLVM::ExtractValueOp::create(b, packed, int64_t(index))));
  func::ReturnOp::create(
      b, func::CallOp::create(b, op.getKernel(), b.getPointerType(), arguments)
             .getResults());
  return task;
}

void ProgramEmitter::emitLaunch(CallSequence &calls, qkernel::LaunchOp op) {
  calls.call(b.getSymbol("parallel_for"), [&]() -> SmallVector<Value> {
    auto type = LLVM::LLVMStructType::getLiteral(
        b.getContext(),
        llvm::map_to_vector(op.getArguments(), [&](Value value) {
          return b.getLlvmType(value.getType());
        }));
    Value packed = LLVM::PoisonOp::create(b, type);
    for (auto [index, value] : llvm::enumerate(op.getArguments()))
      packed = LLVM::InsertValueOp::create(
          b, packed, b.castTo(type.getBody()[index], value), int64_t(index));
    Value slot = calls.getSlot(type);
    LLVM::StoreOp::create(b, packed, slot);

    func::FuncOp &task = tasks[op.getKernelAttr()];
    if (!task)
      task = createTask(op, type);
    Value address =
        func::ConstantOp::create(b, task.getFunctionType(), task.getName());
    return {
        b.castTo(b.getPointerType(), address), slot,
        b.createOrFold<arith::IndexCastOp>(b.getI64Type(), op.getCount()),
        b.createOrFold<arith::IndexCastOp>(b.getI64Type(), op.getItemCost())};
  });
}

void ProgramEmitter::emit() {
  program.firstPackedConstant = int64_t(program.constants.size());
  SmallVector<Operation *> work, inlineOps;
  func::CallOp arena;
  DenseMap<Attribute, size_t> packedSlots;
  run.walk([&](Operation *op) {
    if (isa<qkernel::InvokeOp, qkernel::LaunchOp, cf::AssertOp>(op))
      work.push_back(op);
    if (isa<memref::LoadOp, memref::StoreOp, memref::CopyOp, scf::ConditionOp>(
            op))
      inlineOps.push_back(op);
    if (auto call = dyn_cast<func::CallOp>(op);
        call && call.getCallee() == b.getSymbol("arena"))
      arena = call;
    auto invoke = dyn_cast<qkernel::InvokeOp>(op);
    if (!invoke || !invoke.getWeights())
      return;
    size_t slot = layers.size();
    if (readsPackedMatrix(invoke))
      slot =
          packedSlots.try_emplace(invoke.getWeightsAttr(), slot).first->second;
    slots[op] = slot;
    if (slot == layers.size())
      layers.push_back(invoke);
    for (Attribute weight : invoke.getWeightsAttr())
      if (auto elements = dyn_cast<ElementsAttr>(weight))
        if (constants.try_emplace(weight, program.constants.size()).second)
          program.constants.push_back(elements);
  });
  program.layerCount = int64_t(layers.size());
  b.setLoc(run.getLoc());
  emitPrepare();
  emitDestroy();

  Operation *terminator = run.front().getTerminator();
  CallSequence calls(run, b);
  for (auto input : llvm::enumerate(program.inputs))
    calls.call(b.getSymbol("check_input"), [&]() -> SmallVector<Value> {
      return {run.getArgument(kInputs), b.createI64(int64_t(input.index())),
              calls.describe(b.createNull(), input.value().dtype,
                             input.value().shape)};
    });
  calls.returnUnlessOk(calls.loadStatus());
  b.setInsertionPointAfter(arena);
  calls.returnUnlessOk(arena.getResult(0));

  for (Operation *op : work) {
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    if (auto invoke = dyn_cast<qkernel::InvokeOp>(op)) {
      emitInvoke(calls, invoke);
    } else if (auto launch = dyn_cast<qkernel::LaunchOp>(op)) {
      emitLaunch(calls, launch);
    } else {
      auto assertion = cast<cf::AssertOp>(op);
      calls.check(assertion.getArg(), assertion.getMsg());
    }
    op->erase();
  }
  for (Operation *op : inlineOps)
    calls.skipAfterFailure(op);
  b.setInsertionPoint(terminator);
  terminator->setOperands(calls.loadStatus());
}

void emitCalls(func::FuncOp function, Program &program,
               RuntimeBuilder &runtime) {
  ProgramEmitter(function, program, runtime).emit();
}

} // namespace mlir::qgraph

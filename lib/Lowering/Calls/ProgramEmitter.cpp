//===- ProgramEmitter.cpp - Prepare, run and destroy functions ------------===//

#include "Lowering/Calls/ProgramEmitter.h"
#include "Dialect/Common.h"
#include "Lowering/Memory/Buffers.h"
#include "Lowering/Pass.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qgraph {

//===----------------------------------------------------------------------===//
// The weights table
//===----------------------------------------------------------------------===//

/// The arguments of the call that fills a slot.
static SmallVector<Attribute> getPrepareArguments(Attribute source) {
  if (auto layer = dyn_cast<qcall::LayerAttr>(source))
    return llvm::to_vector(layer.getArguments());
  return {source};
}

/// The constant that such an argument reads, or null.
static ElementsAttr getConstantRead(Attribute argument) {
  auto rows = dyn_cast<qcall::RowsAttr>(argument);
  return rows ? rows.getTensor() : dyn_cast<ElementsAttr>(argument);
}

void ProgramEmitter::addSlot(Attribute source, bool onDevice) {
  for (Attribute argument : getPrepareArguments(source)) {
    ElementsAttr constant = getConstantRead(argument);
    if (!constant)
      continue;
    auto [known, isNew] =
        constantIndices.try_emplace(constant, program->constants.size());
    if (isNew) {
      program->constants.push_back(constant);
      program->firstReaders.push_back(int64_t(slots.size()));
      program->lastReaders.emplace_back();
    }
    program->lastReaders[known->second - program->firstPreparedConstant] =
        int64_t(slots.size());
  }
  slots.push_back(
      {source, isa<ElementsAttr>(source) ? "constant_destroy" : "layer_destroy",
       onDevice});
}

void ProgramEmitter::addSlots(qcall::InvokeOp op) {
  for (Attribute argument : op.getArguments()) {
    if (!isa<qcall::LayerAttr, ArrayAttr, ElementsAttr>(argument) ||
        !firstSlots.try_emplace({argument, op.getOnDevice()}, slots.size())
             .second)
      continue;
    auto layers = dyn_cast<ArrayAttr>(argument);
    for (Attribute source : layers ? layers.getValue() : ArrayRef(argument))
      addSlot(source, op.getOnDevice());
  }
}

//===----------------------------------------------------------------------===//
// Prepare and destroy
//===----------------------------------------------------------------------===//

func::FuncOp ProgramEmitter::createFunction(StringRef suffix,
                                            unsigned arguments,
                                            TypeRange results) {
  b.setLoc(run.getLoc());
  b.setInsertionPoint(run);
  auto function = func::FuncOp::create(
      b, program->name + suffix.str(),
      b.getFunctionType(SmallVector(arguments, b.getPointerType()), results));
  b.setInsertionPointToStart(function.addEntryBlock());
  return function;
}

Value ProgramEmitter::passToPrepare(CallSequence &calls, Value table,
                                    Attribute argument) {
  if (auto descriptor = dyn_cast<qcall::StructAttr>(argument))
    return b.createStruct(descriptor.getScalars());
  ElementsAttr constant = getConstantRead(argument);
  if (!constant)
    return b.createNull();
  Value data =
      b.loadPointer(b.createEntry(table, int64_t(constantIndices[constant])));
  SmallVector<int64_t> shape(constant.getShapedType().getShape());
  if (auto rows = dyn_cast<qcall::RowsAttr>(argument)) {
    int64_t rowBytes = countBytes(constant.getShapedType()) / shape[0];
    data = b.createOffset(data, rows.getFirst() * rowBytes);
    shape[0] = rows.getCount();
  }
  return calls.describe(data, getRuntimeType(constant.getElementType()), shape);
}

/// A program may link the lowered code with a runtime of any version.
static void checkAbiVersion(CallSequence &calls, RuntimeBuilder &b,
                            bool ofAccelerator) {
  std::string symbol = b.getSymbol("abi_version", ofAccelerator);
  calls.check(arith::CmpIOp::create(
                  b, arith::CmpIPredicate::eq,
                  b.createCall(symbol, b.getI32Type(), {}),
                  arith::ConstantIntOp::create(b, QRT_ABI_VERSION, 32)),
              "the model needs ABI version " + std::to_string(QRT_ABI_VERSION) +
                  ", but " + symbol + " gives another");
}

void ProgramEmitter::emitPrepare() {
  func::FuncOp function = createFunction("_prepare", 2, b.getI32Type());
  Value table = function.getArgument(kWeights);
  CallSequence calls(function, b);
  checkAbiVersion(calls, b, /*ofAccelerator=*/false);
  if (!b.getAccelerator().empty())
    checkAbiVersion(calls, b, /*ofAccelerator=*/true);
  beginPrepare(calls, table);
  for (auto [index, slot] : llvm::enumerate(slots)) {
    if (!slot.source)
      continue;
    SmallVector<Value> arguments;
    for (Attribute argument : getPrepareArguments(slot.source))
      arguments.push_back(passToPrepare(calls, table, argument));
    arguments.push_back(getSlotAddress(table, index));
    auto layer = dyn_cast<qcall::LayerAttr>(slot.source);
    calls.callRuntime((layer ? layer.getKind() : "constant") + "_prepare",
                      arguments, slot.onDevice);
  }
  func::ReturnOp::create(b, calls.loadStatus());
}

void ProgramEmitter::emitDestroy() {
  Value table = createFunction("_destroy", 1, {}).getArgument(0);
  for (auto [index, slot] : llvm::enumerate(slots)) {
    Value address = getSlotAddress(table, index);
    b.createCall(b.getSymbol(slot.destroyer, slot.onDevice), {},
                 b.loadPointer(address));
    LLVM::StoreOp::create(b, b.createNull(), address);
  }
  func::ReturnOp::create(b);
}

//===----------------------------------------------------------------------===//
// Run
//===----------------------------------------------------------------------===//

Value ProgramEmitter::passBuffer(CallSequence &calls, Value buffer,
                                 Type element) {
  SmallVector<OpFoldResult> shape;
  for (int64_t axis : llvm::seq<int64_t>(getShape(buffer).size()))
    shape.push_back(getAsOpFoldResult(getBufferSize(b, buffer, axis)));
  return calls.describe(b.getData(buffer), getRuntimeType(element), shape);
}

/// For any argument but a buffer.
Value ProgramEmitter::passToCall(CallSequence &calls, Attribute argument,
                                 bool onDevice) {
  auto getAddress = [&] {
    return getSlotAddress(run.getArgument(kWeights),
                          firstSlots.at({argument, onDevice}));
  };
  return TypeSwitch<Attribute, Value>(argument)
      .Case([&](qcall::StructAttr descriptor) {
        return b.createStruct(descriptor.getScalars());
      })
      .Case([&](qcall::LayerAttr) { return b.loadPointer(getAddress()); })
      .Case([&](ArrayAttr) { return getAddress(); })
      .Case([&](IntegerAttr number) { return b.createI64(number.getInt()); })
      .Case([&](ElementsAttr constant) {
        Value data =
            b.createCall(b.getSymbol("constant_data", onDevice),
                         b.getPointerType(), b.loadPointer(getAddress()));
        return calls.describe(data, getRuntimeType(constant.getElementType()),
                              constant.getShapedType().getShape());
      })
      .Default([&](Attribute) { return b.createNull(); });
}

void ProgramEmitter::emitInvoke(CallSequence &calls, qcall::InvokeOp op) {
  b.setLoc(locateStep(op, op.getCallee()));
  SmallVector<Value> arguments;
  auto buffer = op.getBuffers().begin();
  for (Attribute argument : op.getArguments()) {
    auto use = dyn_cast<qcall::BufferAttr>(argument);
    if (!use)
      arguments.push_back(passToCall(calls, argument, op.getOnDevice()));
    else if (slices && use.getAccess() != qcall::Access::ReadAll)
      arguments.push_back(slices->describe(calls, op, *buffer++, use));
    else
      arguments.push_back(passBuffer(calls, *buffer++, use.getElement()));
  }
  if (op.getExternal())
    calls.call(op.getCallee(), arguments);
  else
    calls.callRuntime(op.getCallee(), arguments, op.getOnDevice());
}

void ProgramEmitter::emitOp(CallSequence &calls, Operation *op) {
  b.setLoc(op->getLoc());
  b.setInsertionPoint(op);
  TypeSwitch<Operation *>(op)
      .Case([&](qcall::InvokeOp invoke) { emitInvoke(calls, invoke); })
      .Case([&](qcall::LaunchOp launch) { emitLaunch(calls, launch); })
      .Case([&](qcall::ArenaOp arena) {
        Value base = calls.getSlot(b.getPointerType());
        calls.callRuntime("arena", {arena.getBytes(), base},
                          qcall::isOnDevice(arena));
        calls.returnUnlessOk();
        arena.replaceAllUsesWith(b.createBuffer(
            arena.getType(), b.loadPointer(base), arena.getBytes()));
      })
      .Case([&](qcall::TransferOp copy) {
        StringRef callee =
            qcall::isOnDevice(copy.getTarget()) ? "upload" : "download";
        b.setLoc(locateStep(op, callee));
        calls.callRuntime(
            callee,
            {passBuffer(calls, copy.getSource(), copy.getElement()),
             passBuffer(calls, copy.getTarget(), copy.getElement())},
            /*onAccelerator=*/true);
      })
      .Case([&](qcall::OutputOp output) {
        StringRef callee = output.getCopy() ? "copy_output" : "set_output";
        b.setLoc(locateStep(op, callee));
        Value buffer = output.getBuffer();
        calls.callRuntime(
            callee,
            {run.getArgument(kOutputs), b.createI64(int64_t(output.getIndex())),
             passBuffer(calls, buffer, getElementTypeOrSelf(buffer))});
      })
      .Case([&](qcall::SlicesOp loop) {
        slices.emplace(b, loop, run.getArgument(kContext));
        for (Operation *call : slices->getCalls())
          emitOp(calls, call);
        slices.reset();
      })
      .Case([&](cf::AssertOp assertion) {
        calls.check(assertion.getArg(), assertion.getMsg());
      });
  op->erase();
}

/// Each layer of a model computes and asserts the same of its dynamic sizes,
/// and each assertion is a call.
static void eraseRepetitions(func::FuncOp run) {
  IRRewriter rewriter(run.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, run);
  DenseSet<Value> asserted;
  for (auto op : llvm::make_early_inc_range(run.front().getOps<cf::AssertOp>()))
    if (!asserted.insert(op.getArg()).second)
      op.erase();
}

void ProgramEmitter::emitRun() {
  eraseRepetitions(run);
  SmallVector<Operation *> work, inlineOps;
  run.walk([&](Operation *op) {
    if (isa<memref::LoadOp, memref::StoreOp, memref::CopyOp, scf::ConditionOp>(
            op))
      inlineOps.push_back(op);
    else if (isa<cf::AssertOp>(op) ||
             (isa_and_nonnull<qcall::QCallDialect>(op->getDialect()) &&
              !isa<qcall::SlicesOp>(op->getParentOp())))
      work.push_back(op);
  });
  Operation *terminator = run.front().getTerminator();
  CallSequence calls(run, b);
  for (auto [index, input] : llvm::enumerate(program->inputs))
    calls.callRuntime(
        "check_input",
        {run.getArgument(kInputs), b.createI64(int64_t(index)),
         calls.describe(b.createNull(), input.dtype, input.shape)});
  calls.returnUnlessOk();
  for (Operation *op : work)
    emitOp(calls, op);
  for (Operation *op : inlineOps) {
    if (auto load = dyn_cast<memref::LoadOp>(op))
      emitLoad(calls, load);
    else
      calls.skipAfterFailure(op);
  }
  b.setInsertionPoint(terminator);
  terminator->setOperands(calls.loadStatus());
}

/// To the host's code, the accelerator's memory is one more pointer.
static void forgetDeviceMemory(func::FuncOp run) {
  run.walk([](Operation *op) {
    for (Value result : op->getResults())
      if (isa<MemRefType>(result.getType()) && qcall::isOnDevice(result))
        result.setType(MemRefType::Builder(cast<MemRefType>(result.getType()))
                           .setMemorySpace(nullptr));
  });
}

LogicalResult ProgramEmitter::emit() {
  FailureOr<std::vector<Program>> programs = readPrograms(module);
  if (failed(programs))
    return failure();
  for (Program &next : *programs) {
    program = &next;
    run = module.lookupSymbol<func::FuncOp>(next.name + "_run");
    if (!run || !run.getBody().hasOneBlock() || run.getNumArguments() != 4)
      return emitError(module.getLoc())
             << "'" << next.name
             << "' has no run function that awaits its calls";
    if (b.getAccelerator().empty() &&
        containsOp(run, llvm::IsaPred<qcall::TransferOp>))
      return emitError(run.getLoc())
             << "'" << next.name
             << "' uses a device, but no accelerator is named";
    slots.clear();
    firstSlots.clear();
    constantIndices.clear();
    next.firstPreparedConstant = int64_t(next.constants.size());
    run.walk([&](qcall::InvokeOp op) { addSlots(op); });
    emitPrepare();
    emitDestroy();
    emitRun();
    forgetDeviceMemory(run);
    next.layerCount = int64_t(slots.size());
  }
  writePrograms(module, *programs);
  return success();
}

} // namespace mlir::qgraph

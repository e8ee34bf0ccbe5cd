//===- CallSequence.cpp - Runtime calls that stop at a failure ------------===//

#include "Lowering/Calls/CallSequence.h"
#include "Lowering/Calls/Program.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qgraph {

void runOnlyIf(RuntimeBuilder &b, Value condition, Operation *op) {
  auto guard = scf::IfOp::create(b, op->getResultTypes(), condition,
                                 /*withElseRegion=*/op->getNumResults() != 0);
  op->replaceAllUsesWith(guard);
  op->moveBefore(guard.thenBlock(), guard.thenBlock()->begin());
  if (op->getNumResults() == 0)
    return;
  Type type = op->getResult(0).getType();
  b.setInsertionPointToEnd(guard.thenBlock());
  scf::YieldOp::create(b, op->getResults());
  b.setInsertionPointToEnd(guard.elseBlock());
  scf::YieldOp::create(
      b, b.castTo(type, LLVM::ZeroOp::create(b, b.getLlvmType(type))));
}

CallSequence::CallSequence(func::FuncOp function, RuntimeBuilder &builder)
    : function(function), b(builder) {
  b.setInsertionPointToStart(&function.front());
  statusSlot = b.createSlot(b.getI32Type());
  LLVM::StoreOp::create(b, arith::ConstantIntOp::create(b, QRT_OK, 32),
                        statusSlot);
}

Value CallSequence::loadStatus() {
  return LLVM::LoadOp::create(b, b.getI32Type(), statusSlot);
}

Value CallSequence::isOk(Value status) {
  return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, status,
                               arith::ConstantIntOp::create(b, QRT_OK, 32));
}

Value CallSequence::callIf(Value condition, StringRef symbol,
                           ArrayRef<Value> arguments, Value context) {
  usedTensors = 0;
  Value status = loadStatus();
  Value enabled = isOk(status);
  if (condition)
    enabled = arith::AndIOp::create(b, enabled, condition);
  SmallVector<Value> all = {LLVM::SelectOp::create(
      b, enabled, context ? context : function.getArgument(kContext),
      b.createNull())};
  llvm::append_range(all, arguments);
  Value result = b.createCall(symbol, b.getI32Type(), all);
  LLVM::StoreOp::create(b, arith::SelectOp::create(b, enabled, result, status),
                        statusSlot);
  return enabled;
}

void CallSequence::callRuntime(const Twine &name, ArrayRef<Value> arguments,
                               bool onAccelerator) {
  if (!onAccelerator)
    return call(b.getSymbol(name), arguments);
  Value context = function.getArgument(kContext);
  if (!accelerator) {
    accelerator = b.createCall(b.getSymbol("context_accelerator"),
                               b.getPointerType(), context);
    check(LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, accelerator,
                               b.createNull()),
          ("the model needs a context for '" + b.getAccelerator() +
           "'; see qrt_cpu_context_set_accelerator")
              .str());
  }
  Value wasMade =
      callIf(nullptr, b.getSymbol(name, true), arguments, accelerator);
  Value hasFailed = arith::XOrIOp::create(b, wasMade, isOk(loadStatus()));
  Value message = b.createCall(b.getSymbol("context_error", true),
                               b.getPointerType(), accelerator);
  b.createCall(
      b.getSymbol("fail"), b.getI32Type(),
      {LLVM::SelectOp::create(b, hasFailed, context, b.createNull()), message});
}

void CallSequence::check(Value condition, StringRef message) {
  Value violated = arith::XOrIOp::create(b, condition,
                                         arith::ConstantIntOp::create(b, 1, 1));
  callIf(violated, b.getSymbol("fail"), {b.createString(message)});
}

void CallSequence::returnUnlessOk() {
  Value status = loadStatus();
  Value ok = isOk(status);
  Block *before = b.getInsertionBlock();
  Block *rest = before->splitBlock(b.getInsertionPoint());
  b.createBlock(&function.getBody(), function.getBody().end());
  Block *exit = func::ReturnOp::create(b, status)->getBlock();
  b.setInsertionPointToEnd(before);
  cf::CondBranchOp::create(b, ok, rest, exit);
  b.setInsertionPointToStart(rest);
}

void CallSequence::skipAfterFailure(Operation *op) {
  b.setLoc(op->getLoc());
  b.setInsertionPoint(op);
  Value ok = isOk(loadStatus());
  if (auto condition = dyn_cast<scf::ConditionOp>(op))
    condition.getConditionMutable().set(
        arith::AndIOp::create(b, ok, condition.getCondition()));
  else
    runOnlyIf(b, ok, op);
}

Value CallSequence::getSlot(Type type) {
  Value &slot = slots[type];
  return slot = slot ? slot : b.createSlot(type);
}

Value CallSequence::describe(Value data, qrt_dtype dtype,
                             ArrayRef<OpFoldResult> shape) {
  if (usedTensors == tensors.size())
    tensors.push_back(b.createSlot(LLVM::LLVMArrayType::get(
        b.getI64Type(), sizeof(qrt_tensor) / sizeof(int64_t))));
  b.storeTensor(tensors[usedTensors], data, dtype, shape);
  return tensors[usedTensors++];
}

} // namespace mlir::qgraph

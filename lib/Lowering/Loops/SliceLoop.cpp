//===- SliceLoop.cpp - The loop that a qcall.slices becomes ---------------===//

#include "Lowering/Loops/SliceLoop.h"
#include "Lowering/Calls/Program.h"
#include "Lowering/Memory/Buffers.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qgraph {

int64_t countStaticBytes(Type buffer) {
  auto type = cast<ShapedType>(buffer);
  SmallVector<int64_t> shape(type.getShape());
  llvm::replace(shape, ShapedType::kDynamic, int64_t{1});
  return countBytes(type.clone(shape));
}

size_t findSlicedAxis(qcall::InvokeOp op) {
  return getShape(op.getBuffers().front())
      .take_while([](int64_t size) { return size == 1; })
      .size();
}

SliceLoop::SliceLoop(RuntimeBuilder &b, qcall::SlicesOp op, Value context)
    : b(b), staticParts(int64_t(op.getParts())) {
  outerRoots.insert_range(llvm::map_range(op.getOuter(), getRoot));
  // Each thread has an L2 cache of its own. Many thus take all parts at once.
  Value threads = arith::ExtSIOp::create(
      b, b.getI64Type(),
      b.createCall(b.getSymbol("context_threads"), b.getI32Type(), context));
  Value step =
      arith::MulIOp::create(b, threads, b.createI64(int64_t(op.getStep())));
  // Slices of nearly equal size, since a very short one is slow.
  Value end = op.getTimes() ? b.toI64(op.getTimes()) : b.createI64(staticParts);
  auto divideCeil = [&](Value a, Value divisor) -> Value {
    Value one = b.createI64(1);
    Value below =
        arith::SubIOp::create(b, arith::MaxSIOp::create(b, a, one), one);
    return arith::AddIOp::create(b, arith::DivUIOp::create(b, below, divisor),
                                 one);
  };
  step = divideCeil(end, divideCeil(end, step));
  auto loop = scf::ForOp::create(b, b.createI64(0), end, step);

  b.setInsertionPointToStart(loop.getBody());
  first = loop.getInductionVar();
  count = arith::MinSIOp::create(b, step, arith::SubIOp::create(b, end, first));
  for (Operation &inner :
       llvm::make_early_inc_range(op.getBody()->without_terminator())) {
    inner.moveBefore(loop.getBody()->getTerminator());
    if (!isMemoryEffectFree(&inner))
      calls.push_back(&inner);
  }
}

Value SliceLoop::scale(Value value, int64_t total) const {
  return b.createOrFold<arith::MulIOp>(value, b.createI64(total / staticParts));
}

Value SliceLoop::describe(CallSequence &sequence, qcall::InvokeOp op,
                          Value buffer, qcall::BufferAttr use) const {
  Value data = b.getData(buffer);
  if (outerRoots.contains(getRoot(buffer)))
    data = b.createOffset(data, getFirst(countStaticBytes(buffer.getType())));
  SmallVector<OpFoldResult> shape =
      getAsIndexOpFoldResult(b.getContext(), getShape(buffer));
  size_t axis = findSlicedAxis(op);
  int64_t size = getShape(buffer)[axis];
  shape[axis] = getCount(ShapedType::isStatic(size) ? size : 1);
  return sequence.describe(data, getRuntimeType(use.getElement()), shape);
}

Value SliceLoop::getData(Value buffer) const {
  Value data = b.getData(buffer);
  if (outerRoots.contains(getRoot(buffer)))
    return data;
  return b.createOffset(data, getFirst(-countStaticBytes(buffer.getType())));
}

} // namespace mlir::qgraph

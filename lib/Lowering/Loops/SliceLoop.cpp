//===- SliceLoop.cpp - The loop over the slices of some calls -------------===//

#include "Lowering/Loops/SliceMarks.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qgraph {

bool beginsSlices(qkernel::InvokeOp op) {
  return op.getCallee() == kBeginSlices;
}
bool endsSlices(qkernel::InvokeOp op) { return op.getCallee() == kEndSlices; }

SliceLoop::SliceLoop(RuntimeBuilder &b, qkernel::InvokeOp marker, Value context)
    : b(b), parts(marker.getDescriptor()[0]) {
  // Each thread has an L2 cache of its own. Many thus take all parts at once.
  Value threads = arith::ExtSIOp::create(
      b, b.getI64Type(),
      b.createCall(b.getSymbol("context_threads"), b.getI32Type(), context)
          .getResult(0));
  Value step =
      arith::MulIOp::create(b, threads, b.createI64(marker.getDescriptor()[1]));
  Value end = b.createI64(parts);
  auto slices = scf::ForOp::create(b, b.createI64(0), end, step);

  b.setInsertionPointToStart(slices.getBody());
  first = slices.getInductionVar();
  count = arith::MinSIOp::create(b, step, arith::SubIOp::create(b, end, first));
  for (;;) {
    Operation *next = marker->getNextNode();
    if (auto invoke = dyn_cast<qkernel::InvokeOp>(next);
        invoke && endsSlices(invoke))
      break;
    if (isa<qkernel::InvokeOp, qkernel::LaunchOp>(next))
      next->moveBefore(slices.getBody()->getTerminator());
    else
      next->moveBefore(slices);
  }
}

Value SliceLoop::scale(Value value, int64_t total) const {
  return b.createOrFold<arith::MulIOp>(value, b.createI64(total / parts));
}

Value SliceLoop::offset(Value pointer, Value bytes) const {
  return LLVM::GEPOp::create(b, b.getPointerType(), b.getI8Type(), pointer,
                             ValueRange{bytes});
}

static Place getPlace(Operation *call, size_t buffer) {
  return Place(call->getAttrOfType<DenseI8ArrayAttr>(kPlacesAttr)[buffer]);
}

void SliceLoop::storeTensor(Value descriptor, qkernel::InvokeOp op,
                            size_t index, qrt_dtype dtype) const {
  Value buffer = op.getBuffers()[index];
  Place place = getPlace(op, index);
  if (place == Place::Whole)
    return b.storeTensor(descriptor, buffer, dtype);
  Value data =
      MemRefDescriptor(b.castTo(b.getLlvmType(buffer.getType()), buffer))
          .alignedPtr(b, b.getLoc());
  if (place == Place::Outer)
    data = offset(data, getFirst(countBytes(buffer)));
  SmallVector<OpFoldResult> shape =
      getAsIndexOpFoldResult(b.getContext(), getShape(buffer));
  size_t axis = findSlicedAxis(op);
  shape[axis] = Value(arith::IndexCastOp::create(
      b, b.getIndexType(), getCount(getShape(buffer)[axis])));
  b.storeTensor(descriptor, data, dtype, shape);
}

Value SliceLoop::shiftArgument(qkernel::LaunchOp op, size_t index,
                               Value descriptor) const {
  auto isBuffer = [](Value value) {
    return isa<BaseMemRefType>(value.getType());
  };
  Value argument = op.getArguments()[index];
  if (!isBuffer(argument) ||
      getPlace(op, llvm::count_if(op.getArguments().take_front(index),
                                  isBuffer)) != Place::Inner)
    return descriptor;
  MemRefDescriptor fields(descriptor);
  fields.setAlignedPtr(b, b.getLoc(),
                       offset(fields.alignedPtr(b, b.getLoc()),
                              getFirst(-countBytes(argument))));
  return fields;
}

} // namespace mlir::qgraph

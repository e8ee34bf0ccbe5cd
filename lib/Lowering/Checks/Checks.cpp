//===- Checks.cpp - Faults that become a status ---------------------------===//

#include "Lowering/Lowering.h"
#include "Simplify/Simplify.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::qgraph {

/// An index out of range, such as a bad token, fails the run and reads element
/// 0 instead of foreign memory.
template <typename OpT>
static void checkIndices(OpT op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (auto [axis, index] : llvm::enumerate(op.getIndicesMutable())) {
    Value inRange = b.createOrFold<arith::CmpIOp>(
        arith::CmpIPredicate::ult, index.get(),
        b.createOrFold<memref::DimOp>(op.getMemRef(), axis));
    cf::AssertOp::create(b, inRange, "an index is out of range");
    index.set(b.createOrFold<arith::SelectOp>(
        inRange, index.get(), arith::ConstantIndexOp::create(b, 0)));
  }
}

/// Sizes and offsets may come from data, so a slice must prove that it fits.
static void checkSlice(memref::SubViewOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto value = [&](OpFoldResult x) {
    return getValueOrCreateConstantIndexOp(b, op.getLoc(), x);
  };
  auto compare = [&](arith::CmpIPredicate predicate, Value x, Value y) {
    return b.createOrFold<arith::CmpIOp>(predicate, x, y);
  };
  for (auto [axis, offset, size, stride] : llvm::enumerate(
           op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides())) {
    Value extent = b.createOrFold<memref::DimOp>(op.getSource(), axis);
    Value steps =
        b.createOrFold<arith::SubIOp>(value(size), value(b.getIndexAttr(1)));
    Value last = b.createOrFold<arith::AddIOp>(
        value(offset), b.createOrFold<arith::MulIOp>(steps, value(stride)));
    Value fits = b.createOrFold<arith::AndIOp>(
        compare(arith::CmpIPredicate::ult, value(offset), extent),
        compare(arith::CmpIPredicate::ult, last, extent));
    Value empty = compare(arith::CmpIPredicate::eq, value(size),
                          value(b.getIndexAttr(0)));
    cf::AssertOp::create(b, b.createOrFold<arith::OrIOp>(fits, empty),
                         "a slice is out of range");
  }
}

/// A split into dynamic sizes must keep the number of elements.
static void checkExpansion(memref::ExpandShapeOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<Value> sizes =
      getValueOrCreateConstantIndexOp(b, op.getLoc(), op.getMixedOutputShape());
  for (auto [axis, group] : llvm::enumerate(op.getReassociationIndices())) {
    Value product = arith::ConstantIndexOp::create(b, 1);
    for (int64_t part : group)
      product = b.createOrFold<arith::MulIOp>(product, sizes[part]);
    Value size = b.createOrFold<memref::DimOp>(op.getSrc(), axis);
    cf::AssertOp::create(
        b,
        b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, product, size),
        "a reshape changes the number of elements");
  }
}

/// An integer division by zero, or one that overflows, would kill the process.
static void checkDivisor(Operation *op) {
  if (!isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
           arith::FloorDivSIOp, arith::CeilDivSIOp, arith::CeilDivUIOp>(op) ||
      !op->getOperand(1).getType().isIntOrIndex())
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value divisor = op->getOperand(1);
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantOp::create(
        b, b.getIntegerAttr(divisor.getType(), value));
  };
  Value valid = b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ne, divisor,
                                              constant(0));
  cf::AssertOp::create(b, valid, "an integer is divided by zero");
  if (divisor.getType().isInteger() &&
      !isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op)) {
    Value lowest = arith::ConstantOp::create(
        b, b.getIntegerAttr(divisor.getType(),
                            APInt::getSignedMinValue(
                                divisor.getType().getIntOrFloatBitWidth())));
    Value fits = b.createOrFold<arith::OrIOp>(
        b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ne, divisor,
                                      constant(-1)),
        b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ne,
                                      op->getOperand(0), lowest));
    cf::AssertOp::create(b, fits, "an integer division overflows");
    valid = b.createOrFold<arith::AndIOp>(valid, fits);
  }
  op->setOperand(1,
                 b.createOrFold<arith::SelectOp>(valid, divisor, constant(1)));
}

void checkAccesses(func::FuncOp function) {
  function.walk(checkIndices<memref::LoadOp>);
  function.walk(checkIndices<memref::StoreOp>);
  function.walk(checkSlice);
  function.walk(checkDivisor);
  function.walk(checkExpansion);
  simplify(function);
}

/// A size from data may be absurd, and malloc may fail.
void checkHeapAllocations(func::FuncOp function) {
  function.walk([](memref::AllocOp op) {
    ImplicitLocOpBuilder b(op.getLoc(), op);
    auto constant = [&](int64_t x) {
      return arith::ConstantIndexOp::create(b, x);
    };
    int64_t budget =
        kMaxBufferBytes / getStorageBytes(op.getType().getElementType());
    for (int64_t size : op.getType().getShape())
      budget /= std::max<int64_t>(size, 1);
    Value left = constant(budget);
    for (OpOperand &size : op.getDynamicSizesMutable()) {
      Value fits =
          arith::CmpIOp::create(b, arith::CmpIPredicate::ule, size.get(), left);
      cf::AssertOp::create(b, fits, "a tensor's size is negative or too large");
      size.set(arith::SelectOp::create(b, fits, size.get(), constant(0)));
      left = arith::DivUIOp::create(
          b, left, arith::MaxUIOp::create(b, size.get(), constant(1)));
    }
    // With an alignment, even an empty buffer asks malloc for some bytes.
    op.setAlignment(64);
    b.setInsertionPointAfter(op);
    Value address = memref::ExtractAlignedPointerAsIndexOp::create(b, op);
    cf::AssertOp::create(b,
                         arith::CmpIOp::create(b, arith::CmpIPredicate::ne,
                                               address, constant(0)),
                         "out of memory");
  });
}

} // namespace mlir::qgraph

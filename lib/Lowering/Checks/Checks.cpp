//===- Checks.cpp - Faults that become a status ---------------------------===//

#include "Lowering/Pass.h"
#include "Simplify/Simplify.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_CHECKACCESSES
#include "qgraph/LoweringPasses.h.inc"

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

static void checkAccesses(func::FuncOp function) {
  function.walk(checkIndices<memref::LoadOp>);
  function.walk(checkIndices<memref::StoreOp>);
  function.walk(checkSlice);
  function.walk(checkDivisor);
  function.walk(checkExpansion);
  simplify(function);
}

template struct PassFromFunction<impl::CheckAccessesBase, checkAccesses>;

} // namespace mlir::qgraph

//===- Bufferize.cpp - From tensors to checked buffers --------------------===//

#include "Targets/Lowering.h"
#include "Transforms/Transforms.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::qgraph {

/// After CSE, unrelated ops share one empty or filled tensor. That would tie
/// them to one long-lived buffer.
template <typename OpT>
static void givePrivateCopies(func::FuncOp function) {
  SmallVector<Operation *> shared;
  function.walk([&](OpT op) {
    if (op->getNumResults() == 1)
      shared.push_back(op);
  });
  for (Operation *op : shared) {
    for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
      if (use.getOwner()->getParentOfType<linalg::LinalgOp>())
        continue;
      use.set(OpBuilder(use.getOwner()).clone(*op)->getResult(0));
    }
    if (op->use_empty())
      op->erase();
  }
}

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

/// An integer division by zero would kill the process.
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
  op->setOperand(1,
                 b.createOrFold<arith::SelectOp>(valid, divisor, constant(1)));
}

LogicalResult bufferize(func::FuncOp function) {
  simplify(function);
  givePrivateCopies<linalg::FillOp>(function);
  givePrivateCopies<tensor::EmptyOp>(function);
  IRRewriter rewriter(function.getContext());
  function.walk([&](tensor::EmptyOp op) {
    rewriter.setInsertionPoint(op);
    rewriter.replaceOpWithNewOp<bufferization::AllocTensorOp>(
        op, op.getType(), op.getDynamicSizes());
  });

  bufferization::OneShotBufferizationOptions options;
  options.allowReturnAllocsFromLoops = true;
  bufferization::BufferizationState state;
  if (failed(bufferization::runOneShotBufferize(function, options, state)))
    return failure();
  simplify(function);

  function.walk([&](memref::CopyOp op) {
    if (!isa<MemRefType>(op.getSource().getType()) ||
        !isa<MemRefType>(op.getTarget().getType()))
      return;
    rewriter.setInsertionPoint(op);
    linalg::makeMemRefCopyOp(rewriter, op.getLoc(), op.getSource(),
                             op.getTarget());
    op.erase();
  });
  function.walk(checkIndices<memref::LoadOp>);
  function.walk(checkIndices<memref::StoreOp>);
  function.walk(checkSlice);
  function.walk(checkDivisor);
  function.walk(checkExpansion);
  simplify(function);
  return success();
}

} // namespace mlir::qgraph

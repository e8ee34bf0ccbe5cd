//===- LoopEmitter.cpp - The body of a loop kernel ------------------------===//

#include "Lowering/Loops/LoopEmitter.h"
#include "Dialect/Common.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::qgraph {

/// Views and integer constants are rebuilt inside, so that LLVM sees strides
/// and which pointers are distinct. Anything else becomes an argument, so
/// kernels that differ only in their scales are compiled once.
Value LoopEmitter::import(Value outer) {
  if (Value known = imported.lookupOrNull(outer))
    return known;
  Operation *op = outer.getDefiningOp();
  if (auto slice = dyn_cast_or_null<memref::SubViewOp>(op);
      slice && kernel.takesOffsets && slice.getDroppedDims().none() &&
      llvm::all_of(slice->getUsers(), llvm::IsaPred<linalg::LinalgOp>))
    return importAtAnyOffset(slice);
  if (isBufferView(op) || (op && op->hasTrait<OpTrait::ConstantLike>() &&
                           !isa<FloatType>(outer.getType()))) {
    for (Value operand : op->getOperands())
      import(operand);
    return b.clone(*op, imported)->getResult(0);
  }
  imported.map(outer, addArgument(outer));
  return imported.lookup(outer);
}

Value LoopEmitter::addArgument(Value outer) {
  arguments.push_back(outer);
  return function.front().addArgument(outer.getType(), b.getLoc());
}

Value LoopEmitter::importAtAnyOffset(memref::SubViewOp slice) {
  OpBuilder outside(slice);
  SmallVector<OpFoldResult> offsets = slice.getMixedOffsets(),
                            sizes = slice.getMixedSizes(),
                            strides = slice.getMixedStrides();
  for (OpFoldResult &each : llvm::concat<OpFoldResult>(offsets, sizes, strides))
    if (auto value = dyn_cast<Value>(each))
      each = import(value);
  for (OpFoldResult &offset : offsets)
    if (isa<Attribute>(offset) && !isZeroInteger(offset))
      offset = addArgument(
          getValueOrCreateConstantIndexOp(outside, slice.getLoc(), offset));
  Value own = memref::SubViewOp::create(b, import(slice.getSource()), offsets,
                                        sizes, strides);
  imported.map(slice.getResult(), own);
  return own;
}

Value LoopEmitter::import(OpFoldResult extent) {
  if (std::optional<int64_t> constant = getConstantIntValue(extent))
    return arith::ConstantIndexOp::create(b, *constant);
  return import(cast<Value>(extent));
}

void LoopEmitter::begin(unsigned indices) {
  function = func::FuncOp::create(
      b.getLoc(), "kernel",
      b.getFunctionType(SmallVector<Type>(indices, b.getIndexType()), {}));
  b.setInsertionPointToStart(function.addEntryBlock());
  for (Value local : kernel.locals) {
    auto type = MemRefType::get(getShape(local).drop_front(kernel.depth),
                                getElementTypeOrSelf(local));
    imported.map(local, Value(memref::AllocaOp::create(
                            b, type, b.getI64IntegerAttr(64))));
  }
  for (const Stage &stage : kernel.stages) {
    for (Value operand : stage.op->getOperands())
      import(operand);
    for (OpFoldResult extent : stage.extents)
      if (!getConstantIntValue(extent))
        import(extent);
    for (linalg::FillOp fill : stage.fills)
      import(fill.value());
    visitUsedValuesDefinedAbove(stage.op->getRegions(),
                                [&](OpOperand *use) { import(use->get()); });
  }
}

/// `positions` follow the stage's loop order, and may stop before reductions.
std::pair<Value, SmallVector<Value>>
LoopEmitter::getAccess(const Stage &stage, OpOperand &operand,
                       ValueRange positions) {
  linalg::LinalgOp op = stage.op;
  SmallVector<Value> loops(stage.order.size());
  for (auto [loop, position] : llvm::zip(stage.order, positions))
    loops[loop] = position;
  AffineMap map = op.getMatchingIndexingMap(&operand);
  ArrayRef<AffineExpr> exprs = map.getResults();
  if (llvm::is_contained(kernel.locals, operand.get()))
    exprs = exprs.drop_front(kernel.depth);
  SmallVector<Value> indices;
  for (AffineExpr expr : exprs)
    indices.push_back(affine::expandAffineExpr(b, b.getLoc(), expr, loops, {}));
  return {imported.lookup(operand.get()), indices};
}

SmallVector<Value> LoopEmitter::emitBody(const Stage &stage,
                                         ValueRange positions,
                                         ValueRange accumulators) {
  linalg::LinalgOp op = stage.op;
  IRMapping mapping = imported;
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
    BlockArgument argument = op.getMatchingBlockArgument(operand);
    if (argument.use_empty())
      continue;
    if (!accumulators.empty() && op.isDpsInit(operand)) {
      mapping.map(
          argument,
          accumulators[operand->getOperandNumber() - op.getNumDpsInputs()]);
    } else if (isa<MemRefType>(operand->get().getType())) {
      auto [buffer, indices] = getAccess(stage, *operand, positions);
      mapping.map(argument, Value(memref::LoadOp::create(b, buffer, indices)));
    } else {
      mapping.map(argument, imported.lookup(operand->get()));
    }
  }
  auto getPosition = [&](linalg::IndexOp index) {
    return positions[llvm::find(stage.order, index.getDim()) -
                     stage.order.begin()];
  };
  op->walk([&](linalg::IndexOp index) {
    mapping.map(index.getResult(), getPosition(index));
  });
  for (Operation &step : op.getBlock()->without_terminator()) {
    if (isa<linalg::IndexOp>(step))
      continue;
    Operation *copy = b.clone(step, mapping);
    copy->walk([&](linalg::IndexOp index) {
      index.replaceAllUsesWith(getPosition(index));
      index.erase();
    });
    // A float sum vectorizes only if it may be reordered.
    auto sum = dyn_cast<arith::AddFOp>(copy);
    if (sum && (llvm::is_contained(accumulators, sum.getLhs()) ||
                llvm::is_contained(accumulators, sum.getRhs())))
      sum.setFastmath(sum.getFastmath() | arith::FastMathFlags::reassoc);
  }
  return llvm::map_to_vector(
      op.getBlock()->back().getOperands(),
      [&](Value value) { return mapping.lookup(value); });
}

/// Emits the stage's loops from after `outer` up to `end`.
scf::LoopNest LoopEmitter::emitNest(
    const Stage &stage, ValueRange outer, size_t end, ValueRange initial,
    function_ref<SmallVector<Value>(ValueRange, ValueRange)> body) {
  SmallVector<Value> extents;
  for (size_t loop = outer.size(); loop < end; ++loop)
    extents.push_back(import(stage.extents[loop]));
  SmallVector<Value> zeros(extents.size(),
                           arith::ConstantIndexOp::create(b, 0));
  SmallVector<Value> ones(extents.size(), arith::ConstantIndexOp::create(b, 1));
  return scf::buildLoopNest(
      b, b.getLoc(), zeros, extents, ones, initial,
      [&](OpBuilder &, Location, ValueRange inner, ValueRange carried) {
        SmallVector<Value> positions(outer);
        llvm::append_range(positions, inner);
        return scf::ValueVector(body(positions, carried));
      });
}

Value LoopEmitter::readStart(const Stage &stage, OpOperand &output,
                             ValueRange positions) {
  for (linalg::FillOp fill : stage.fills)
    if (fill.output() == output.get())
      return imported.lookup(fill.value());
  auto [buffer, indices] = getAccess(stage, output, positions);
  return memref::LoadOp::create(b, buffer, indices);
}

/// Computes and stores one element of each output.
void LoopEmitter::emitElement(const Stage &stage, ValueRange positions) {
  linalg::LinalgOp op = stage.op;
  SmallVector<Value> results;
  if (stage.accumulates) {
    SmallVector<Value> initial;
    for (OpOperand &output : op.getDpsInitsMutable())
      initial.push_back(readStart(stage, output, positions));

    results = emitNest(stage, positions, stage.order.size(), initial,
                       [&](ValueRange all, ValueRange accumulators) {
                         return emitBody(stage, all, accumulators);
                       })
                  .results;
  } else {
    results = emitBody(stage, positions, {});
  }
  for (auto [output, result] :
       llvm::zip_equal(op.getDpsInitsMutable(), results)) {
    auto [buffer, indices] = getAccess(stage, output, positions);
    memref::StoreOp::create(b, result, buffer, indices);
  }
}

void LoopEmitter::emitRest(const Stage &stage, ValueRange outer) {
  if (stage.joinedLoops > 1) {
    // The last index runs on past its extent, and those before it stay 0.
    Stage joined = stage;
    int64_t length = 1;
    for (OpFoldResult &extent :
         MutableArrayRef(joined.extents).take_back(stage.joinedLoops))
      length *= *getConstantIntValue(std::exchange(extent, b.getIndexAttr(1)));
    joined.extents.back() = b.getIndexAttr(length);
    joined.joinedLoops = 1;
    return emitRest(joined, outer);
  }
  emitNest(stage, outer,
           stage.accumulates ? stage.parallelDepth : stage.order.size(), {},
           [&](ValueRange positions, ValueRange) {
             emitElement(stage, positions);
             return SmallVector<Value>();
           });
}

SmallVector<Value> LoopEmitter::delinearize(Value index,
                                            ArrayRef<OpFoldResult> extents) {
  SmallVector<Value> positions(extents.size());
  for (size_t loop = extents.size(); loop > 1; --loop) {
    Value extent = import(extents[loop - 1]);
    positions[loop - 1] = arith::RemUIOp::create(b, index, extent);
    index = arith::DivUIOp::create(b, index, extent);
  }
  if (!positions.empty())
    positions.front() = index;
  return positions;
}

SmallVector<Value> LoopEmitter::enterRow(scf::ForOp rows) {
  b.setInsertionPointToStart(rows.getBody());
  return delinearize(rows.getInductionVar(), kernel.getRowExtents());
}

} // namespace mlir::qgraph

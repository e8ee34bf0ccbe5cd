//===- EmitLoops.cpp - The body of a loop kernel --------------------------===//

#include "Dialect/Common.h"
#include "Targets/LoopKernel.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::qgraph {

bool isBufferView(Operation *op) {
  return isa_and_nonnull<memref::ExpandShapeOp, memref::CollapseShapeOp,
                         memref::CastOp, memref::SubViewOp, memref::ReshapeOp,
                         memref::ReinterpretCastOp>(op);
}

namespace {
class LoopEmitter {
public:
  LoopEmitter(const LoopKernel &kernel, RuntimeBuilder &builder,
              SmallVectorImpl<Value> &arguments)
      : kernel(kernel), b(builder), arguments(arguments) {}

  func::FuncOp emit();

private:
  Value import(Value outer);
  Value import(OpFoldResult extent);
  void importOperands();
  std::pair<Value, SmallVector<Value>>
  getAccess(const Stage &stage, OpOperand &operand, ValueRange positions);
  SmallVector<Value> emitBody(const Stage &stage, ValueRange positions,
                              ValueRange accumulators);
  void emitElement(const Stage &stage, ValueRange positions);
  scf::LoopNest
  emitNest(const Stage &stage, ValueRange outer, size_t end, ValueRange initial,
           function_ref<SmallVector<Value>(ValueRange, ValueRange)>);
  Value collectAssertions();

  const LoopKernel &kernel;
  RuntimeBuilder &b;
  SmallVectorImpl<Value> &arguments;
  func::FuncOp function;
  IRMapping imported;
};
} // namespace

/// Views and integer constants are rebuilt inside, so that LLVM sees strides
/// and which pointers are distinct. Anything else becomes an argument, so
/// kernels that differ only in their scales are compiled once.
Value LoopEmitter::import(Value outer) {
  if (Value known = imported.lookupOrNull(outer))
    return known;
  Operation *op = outer.getDefiningOp();
  if (isBufferView(op) || (op && op->hasTrait<OpTrait::ConstantLike>() &&
                           !isa<FloatType>(outer.getType()))) {
    for (Value operand : op->getOperands())
      import(operand);
    return b.clone(*op, imported)->getResult(0);
  }
  arguments.push_back(outer);
  imported.map(outer,
               function.front().addArgument(outer.getType(), b.getLoc()));
  return imported.lookup(outer);
}

Value LoopEmitter::import(OpFoldResult extent) {
  if (std::optional<int64_t> constant = getConstantIntValue(extent))
    return arith::ConstantIndexOp::create(b, *constant);
  return import(cast<Value>(extent));
}

void LoopEmitter::importOperands() {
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
  op->walk([&](linalg::IndexOp index) {
    mapping.map(index.getResult(),
                positions[llvm::find(stage.order, index.getDim()) -
                          stage.order.begin()]);
  });
  for (Operation &step : op.getBlock()->without_terminator()) {
    if (isa<linalg::IndexOp>(step))
      continue;
    Operation *copy = b.clone(step, mapping);
    copy->walk([&](linalg::IndexOp index) {
      index.replaceAllUsesWith(
          positions[llvm::find(stage.order, index.getDim()) -
                    stage.order.begin()]);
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

/// Computes and stores one element of each output.
void LoopEmitter::emitElement(const Stage &stage, ValueRange positions) {
  linalg::LinalgOp op = stage.op;
  SmallVector<Value> results;
  if (stage.accumulates) {
    SmallVector<Value> initial;
    for (OpOperand &output : op.getDpsInitsMutable()) {
      auto [buffer, indices] = getAccess(stage, output, positions);
      const auto *fill = llvm::find_if(stage.fills, [&](linalg::FillOp fill) {
        return fill.output() == output.get();
      });
      initial.push_back(fill != stage.fills.end()
                            ? imported.lookup((*fill)->getOperand(0))
                            : memref::LoadOp::create(b, buffer, indices));
    }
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

/// A branch to an error would stop vectorization, so each assertion becomes a
/// running `and`. Returns the message of the first that failed, or null.
Value LoopEmitter::collectAssertions() {
  SmallVector<cf::AssertOp> assertions;
  function.walk([&](cf::AssertOp op) { assertions.push_back(op); });
  Value message = b.createNull();
  for (cf::AssertOp assertion : llvm::reverse(assertions)) {
    auto entry =
        ImplicitLocOpBuilder::atBlockBegin(b.getLoc(), &function.front());
    Value held =
        memref::AllocaOp::create(entry, MemRefType::get({}, b.getI1Type()));
    memref::StoreOp::create(entry, arith::ConstantIntOp::create(entry, 1, 1),
                            held, ValueRange());
    ImplicitLocOpBuilder here(b.getLoc(), assertion);
    Value both = arith::AndIOp::create(
        here, memref::LoadOp::create(here, held, ValueRange()),
        assertion.getArg());
    memref::StoreOp::create(here, both, held, ValueRange());
    Value ok = memref::LoadOp::create(b, held, ValueRange());
    message = LLVM::SelectOp::create(b, ok, message,
                                     b.createString(assertion.getMsg()));
    assertion.erase();
  }
  return message;
}

func::FuncOp LoopEmitter::emit() {
  OpBuilder::InsertionGuard guard(b);
  function = func::FuncOp::create(
      b.getLoc(), "kernel",
      b.getFunctionType({b.getIndexType(), b.getIndexType()}, {}));
  Block *entry = function.addEntryBlock();
  b.setInsertionPointToStart(entry);
  importOperands();

  auto rows =
      scf::ForOp::create(b, entry->getArgument(0), entry->getArgument(1),
                         arith::ConstantIndexOp::create(b, 1));
  b.setInsertionPointToStart(rows.getBody());
  SmallVector<Value> outer(kernel.depth);
  Value rest = rows.getInductionVar();
  for (unsigned loop = kernel.depth; loop > 1; --loop) {
    Value extent = import(kernel.stages.front().extents[loop - 1]);
    outer[loop - 1] = arith::RemUIOp::create(b, rest, extent);
    rest = arith::DivUIOp::create(b, rest, extent);
  }
  if (!outer.empty())
    outer.front() = rest;
  for (const Stage &stage : kernel.stages)
    emitNest(stage, outer,
             stage.accumulates ? stage.parallelDepth : stage.order.size(), {},
             [&](ValueRange positions, ValueRange) {
               emitElement(stage, positions);
               return SmallVector<Value>();
             });

  b.setInsertionPointAfter(rows);
  func::ReturnOp::create(b, collectAssertions());
  function.setFunctionType(
      b.getFunctionType(entry->getArgumentTypes(), b.getPointerType()));
  return function;
}

func::FuncOp emitLoops(const LoopKernel &kernel, RuntimeBuilder &builder,
                       SmallVectorImpl<Value> &arguments) {
  return LoopEmitter(kernel, builder, arguments).emit();
}

} // namespace mlir::qgraph

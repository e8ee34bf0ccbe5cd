//===- EmitGpuLoops.cpp - A loop kernel on the threads of a GPU -----------===//
//
// A row goes to one thread, or to a block. The lanes of that block share out
// the elements of each stage, or the terms of its reduction.
//
//===----------------------------------------------------------------------===//

#include "Targets/Gpu.h"
#include "Targets/LoopEmitter.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::qgraph {

/// The op that folds each term into the one accumulator, if their order is free
/// and a shuffle can carry the type.
static Operation *findCombiner(const Stage &stage) {
  linalg::LinalgOp op = stage.op;
  SmallVector<Operation *> combiners;
  if (!stage.accumulates || op.getNumDpsInits() != 1 ||
      !matchReduction(op.getRegionOutputArgs(), 0, combiners) ||
      combiners.size() != 1 || !arith::getNeutralElement(combiners.front()))
    return nullptr;
  Type type = combiners.front()->getResult(0).getType();
  return type.isF32() || type.isInteger(32) ? combiners.front() : nullptr;
}

bool isWorthAWarp(const Stage &stage) {
  linalg::LinalgOp op = stage.op;
  if (!findCombiner(stage))
    return false;
  int64_t terms = 1;
  for (OpFoldResult extent :
       llvm::drop_begin(stage.extents, stage.parallelDepth))
    terms = std::min(terms * getConstantIntValue(extent).value_or(kWarpLanes),
                     kWarpLanes);
  // Neighbouring lanes should read neighbouring elements.
  AffineMap first = op.getIndexingMapsArray().front();
  return terms == kWarpLanes && first.getNumResults() != 0 &&
         (stage.parallelDepth == 0 ||
          first.getResults().back().isFunctionOfDim(stage.order.back()));
}

/// The extents of the elements that a stage writes in one row.
static ArrayRef<OpFoldResult> getRowElements(const LoopKernel &kernel,
                                             const Stage &stage) {
  return ArrayRef(stage.extents)
      .take_front(stage.parallelDepth)
      .drop_front(kernel.depth);
}

/// The combiner, if lanes share out the terms of the stage's one element a row.
static Operation *findSharedCombiner(const LoopKernel &kernel,
                                     const Stage &stage) {
  return areAllConstantIntValue(getRowElements(kernel, stage), 1)
             ? findCombiner(stage)
             : nullptr;
}

Value emitBlockLanes(const LoopKernel &kernel, RuntimeBuilder &b) {
  constexpr int64_t kElementsPerWarp = 8 * kWarpLanes;
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(b, value);
  };
  Value warps = constant(1);
  for (const Stage &stage : kernel.stages) {
    Value shared = multiplyExtents(
        b, 1,
        findSharedCombiner(kernel, stage)
            ? ArrayRef(stage.extents).drop_front(stage.parallelDepth)
            : getRowElements(kernel, stage));
    warps = b.createOrFold<arith::MaxUIOp>(
        warps,
        b.createOrFold<arith::DivUIOp>(shared, constant(kElementsPerWarp)));
  }
  return b.createOrFold<arith::MulIOp>(
      b.createOrFold<arith::MinUIOp>(warps,
                                     constant(kMostBlockLanes / kWarpLanes)),
      constant(kWarpLanes));
}

namespace {
class GpuEmitter : LoopEmitter {
public:
  using LoopEmitter::LoopEmitter;

  func::FuncOp emit();

private:
  /// A loop in which each lane takes its share of the indices of `extents`.
  scf::ForOp
  shareOut(ValueRange outer, ArrayRef<OpFoldResult> extents, ValueRange initial,
           function_ref<SmallVector<Value>(ValueRange, ValueRange)> body);
  Value combine(Operation *combiner, Value x, Value y);
  /// Gives the first lane the combination of every lane's `value`.
  Value combineLanes(Operation *combiner, Value value);
  void emitReduction(const Stage &stage, Operation *combiner, ValueRange outer);
  void emitOnBlock(const Stage &stage, ValueRange outer);
  Value constant(int64_t value) {
    return arith::ConstantIndexOp::create(b, value);
  }

  Value lane, lanes;
};
} // namespace

scf::ForOp GpuEmitter::shareOut(
    ValueRange outer, ArrayRef<OpFoldResult> extents, ValueRange initial,
    function_ref<SmallVector<Value>(ValueRange, ValueRange)> body) {
  Value count = constant(1);
  for (OpFoldResult extent : extents)
    count = b.createOrFold<arith::MulIOp>(count, import(extent));
  return scf::ForOp::create(
      b, lane, count, lanes, initial,
      [&](OpBuilder &, Location, Value index, ValueRange carried) {
        SmallVector<Value> positions(outer);
        llvm::append_range(positions, delinearize(index, extents));
        scf::YieldOp::create(b, body(positions, carried));
      });
}

Value GpuEmitter::combine(Operation *combiner, Value x, Value y) {
  Operation *copy = b.clone(*combiner);
  copy->setOperands({x, y});
  return copy->getResult(0);
}

Value GpuEmitter::combineLanes(Operation *combiner, Value value) {
  if (kernel.lanes == kWarpLanes) {
    for (int32_t distance = kWarpLanes / 2; distance != 0; distance /= 2)
      value = combine(combiner, value,
                      gpu::ShuffleOp::create(b, value, distance, kWarpLanes,
                                             gpu::ShuffleMode::XOR)
                          .getShuffleResult());
    return value;
  }
  auto reduce = gpu::AllReduceOp::create(b, value, nullptr, /*uniform=*/true);
  OpBuilder::InsertionGuard guard(b);
  Block *body =
      b.createBlock(&reduce.getBody(), {}, {value.getType(), value.getType()},
                    {b.getLoc(), b.getLoc()});
  gpu::YieldOp::create(
      b, combine(combiner, body->getArgument(0), body->getArgument(1)));
  return reduce;
}

void GpuEmitter::emitReduction(const Stage &stage, Operation *combiner,
                               ValueRange outer) {
  SmallVector<Value> positions(outer);
  positions.resize(stage.parallelDepth, constant(0));
  Value neutral = arith::ConstantOp::create(
      b, arith::getNeutralElement(combiner).value_or(nullptr));
  Value total =
      shareOut(positions,
               ArrayRef(stage.extents).drop_front(stage.parallelDepth), neutral,
               [&](ValueRange all, ValueRange accumulators) {
                 return emitBody(stage, all, accumulators);
               })
          .getResult(0);
  total = combineLanes(combiner, total);

  auto first = scf::IfOp::create(
      b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, lane, constant(0)));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(first.thenBlock());
  OpOperand &output = *linalg::LinalgOp(stage.op).getDpsInitOperand(0);
  total = combine(combiner, readStart(stage, output, positions), total);
  auto [buffer, indices] = getAccess(stage, output, positions);
  memref::StoreOp::create(b, total, buffer, indices);
}

void GpuEmitter::emitOnBlock(const Stage &stage, ValueRange outer) {
  if (Operation *combiner = findSharedCombiner(kernel, stage))
    return emitReduction(stage, combiner, outer);
  shareOut(outer, getRowElements(kernel, stage), {},
           [&](ValueRange positions, ValueRange) {
             emitRest(stage, positions);
             return SmallVector<Value>();
           });
}

func::FuncOp GpuEmitter::emit() {
  OpBuilder::InsertionGuard guard(b);
  begin(/*indices=*/1);
  constexpr gpu::Dimension kX = gpu::Dimension::x;
  lane = gpu::ThreadIdOp::create(b, kX);
  Value first = gpu::BlockIdOp::create(b, kX);
  Value step = gpu::GridDimOp::create(b, kX);
  lanes = kernel.lanes > 1 ? constant(kernel.lanes)
                           : gpu::BlockDimOp::create(b, kX);
  if (kernel.lanes == 1) {
    first =
        arith::AddIOp::create(b, arith::MulIOp::create(b, first, lanes), lane);
    step = arith::MulIOp::create(b, step, lanes);
  }
  auto rows =
      scf::ForOp::create(b, first, function.front().getArgument(0), step);
  func::ReturnOp::create(b);

  b.setInsertionPointToStart(rows.getBody());
  SmallVector<Value> outer = delinearize(
      rows.getInductionVar(),
      ArrayRef(kernel.stages.front().extents).take_front(kernel.depth));
  for (const Stage &stage : kernel.stages) {
    if (kernel.lanes == 1) {
      emitRest(stage, outer);
      continue;
    }
    // The previous row may still be reading the locals.
    if (&stage != kernel.stages.begin() || !kernel.locals.empty())
      gpu::BarrierOp::create(b);
    emitOnBlock(stage, outer);
  }
  function.setFunctionType(
      b.getFunctionType(function.front().getArgumentTypes(), {}));
  return function;
}

func::FuncOp emitGpuLoops(const LoopKernel &kernel, RuntimeBuilder &builder,
                          SmallVectorImpl<Value> &arguments) {
  return GpuEmitter(kernel, builder, arguments).emit();
}

} // namespace mlir::qgraph

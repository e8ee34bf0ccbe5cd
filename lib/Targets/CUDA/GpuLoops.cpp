//===- GpuLoops.cpp - A loop kernel on the threads of a GPU ---------------===//
//
// A row goes to one thread, or to a block of one warp. The lanes of that warp
// share out the elements of each stage, or the terms of its reduction.
//
//===----------------------------------------------------------------------===//

#include "Lowering/Loops/LoopEmitter.h"
#include "Lowering/Pass.h"
#include "Targets/CUDA/Gpu.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_OUTLINEGPULOOPS
#include "qgraph/LoweringPasses.h.inc"

constexpr int64_t kWarpLanes = 32;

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

/// Whether a warp does the stage's reduction better than one thread.
static bool isWorthAWarp(const Stage &stage) {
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

/// A thread takes an element if all stages have the same ones, and else a warp
/// takes a row. Returns the threads of a row.
static int64_t chooseLanes(LoopKernel &kernel) {
  unsigned depth = kernel.stages.front().parallelDepth;
  auto suitsThread = [&](const Stage &stage) {
    return stage.parallelDepth == depth && !isWorthAWarp(stage);
  };
  if (!llvm::all_of(kernel.stages, suitsThread) ||
      (kernel.stages.size() > 1 && !canShareRows(kernel.stages, depth)))
    return kWarpLanes;
  kernel.depth = depth;
  return 1;
}

/// At least the words that a kernel of these stages takes.
static int64_t boundWords(ArrayRef<Stage> stages) {
  SetVector<Value> values;
  int64_t words = 0;
  for (const Stage &stage : stages) {
    values.insert_range(stage.op->getOperands());
    getUsedValuesDefinedAbove(stage.op->getRegions(), values);
    words += int64_t(stage.extents.size() + stage.fills.size());
  }
  for (Value value : values)
    words += countWords(value.getType());
  return words;
}

namespace {
/// Builds `(rows, arguments...)`. Its assertions remain.
class GpuEmitter : LoopEmitter {
public:
  using LoopEmitter::LoopEmitter;

  LoopBackend::Outlined emit(int64_t lanes) {
    Value threadsPerRow = constant(lanes);
    OpBuilder::InsertionGuard guard(b);
    begin(/*indices=*/1);
    constexpr gpu::Dimension kX = gpu::Dimension::x;
    lane = gpu::ThreadIdOp::create(b, kX);
    Value first = gpu::BlockIdOp::create(b, kX);
    Value step = gpu::GridDimOp::create(b, kX);
    if (lanes == 1) {
      Value threads = gpu::BlockDimOp::create(b, kX);
      first = arith::AddIOp::create(b, arith::MulIOp::create(b, first, threads),
                                    lane);
      step = arith::MulIOp::create(b, step, threads);
    }
    auto rows =
        scf::ForOp::create(b, first, function.front().getArgument(0), step);
    func::ReturnOp::create(b);

    SmallVector<Value> outer = enterRow(rows);
    for (const Stage &stage : kernel.stages) {
      if (lanes == 1) {
        emitRest(stage, outer);
        continue;
      }
      if (&stage != kernel.stages.begin())
        gpu::BarrierOp::create(b);
      emitOnWarp(stage, outer);
    }
    return {function, arguments, threadsPerRow};
  }

private:
  /// A loop in which each lane takes its share of the indices of `extents`.
  scf::ForOp
  shareOut(ValueRange outer, ArrayRef<OpFoldResult> extents, ValueRange initial,
           function_ref<SmallVector<Value>(ValueRange, ValueRange)> body) {
    Value count = constant(1);
    for (OpFoldResult extent : extents)
      count = b.createOrFold<arith::MulIOp>(count, import(extent));
    return scf::ForOp::create(
        b, lane, count, constant(kWarpLanes), initial,
        [&](OpBuilder &, Location, Value index, ValueRange carried) {
          SmallVector<Value> positions(outer);
          llvm::append_range(positions, delinearize(index, extents));
          scf::YieldOp::create(b, body(positions, carried));
        });
  }

  void emitReduction(const Stage &stage, Operation *combiner,
                     ValueRange outer) {
    auto combine = [&](Value x, Value y) {
      Operation *copy = b.clone(*combiner);
      copy->setOperands({x, y});
      return copy->getResult(0);
    };
    SmallVector<Value> positions(outer);
    positions.resize(stage.parallelDepth, constant(0));
    Value neutral = arith::ConstantOp::create(
        b, arith::getNeutralElement(combiner).value_or(nullptr));
    Value total =
        shareOut(positions,
                 ArrayRef(stage.extents).drop_front(stage.parallelDepth),
                 neutral,
                 [&](ValueRange all, ValueRange accumulators) {
                   return emitBody(stage, all, accumulators);
                 })
            .getResult(0);
    for (int32_t distance = kWarpLanes / 2; distance != 0; distance /= 2)
      total =
          combine(total, gpu::ShuffleOp::create(b, total, distance, kWarpLanes,
                                                gpu::ShuffleMode::XOR)
                             .getShuffleResult());

    auto first =
        scf::IfOp::create(b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                                   lane, constant(0)));
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(first.thenBlock());
    OpOperand &output = *linalg::LinalgOp(stage.op).getDpsInitOperand(0);
    total = combine(readStart(stage, output, positions), total);
    auto [buffer, indices] = getAccess(stage, output, positions);
    memref::StoreOp::create(b, total, buffer, indices);
  }

  void emitOnWarp(const Stage &stage, ValueRange outer) {
    ArrayRef<OpFoldResult> elements = ArrayRef(stage.extents)
                                          .take_front(stage.parallelDepth)
                                          .drop_front(kernel.depth);
    Operation *combiner = findCombiner(stage);
    if (combiner && areAllConstantIntValue(elements, 1))
      return emitReduction(stage, combiner, outer);
    shareOut(outer, elements, {}, [&](ValueRange positions, ValueRange) {
      emitRest(stage, positions);
      return SmallVector<Value>();
    });
  }

  Value constant(int64_t value) {
    return arith::ConstantIndexOp::create(b, value);
  }

  Value lane;
};

struct OutlineGpuLoopsPass : impl::OutlineGpuLoopsBase<OutlineGpuLoopsPass>,
                             LoopBackend {
  bool vectorizes() const override { return false; }
  bool fits(ArrayRef<Stage> stages) const override {
    return boundWords(stages) <= kMaxKernelWords;
  }
  Outlined outline(LoopKernel &kernel, RuntimeBuilder &b) const override {
    return GpuEmitter(kernel, b).emit(chooseLanes(kernel));
  }

  void runOnOperation() override {
    if (failed(outlineKernels(getOperation(), *this)))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph

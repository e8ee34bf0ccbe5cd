//===- OutlineKernels.cpp - Grouping linalg ops into kernels --------------===//

#include "Dialect/Common.h"
#include "Lowering/Loops/LoopKernel.h"
#include "Lowering/Loops/Slicing.h"
#include "Lowering/Lowering.h"
#include "Targets/CUDA/Gpu.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"
#include "qgraph/Dialect/QKernel.h"
#include "llvm/ADT/SetOperations.h"

namespace mlir::qgraph {

//===----------------------------------------------------------------------===//
// One op
//===----------------------------------------------------------------------===//

static void chooseLoopOrder(Stage &stage, bool isForGpu) {
  linalg::LinalgOp op = stage.op;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  ArrayRef<AffineMap> outputs = ArrayRef(maps).take_back(op.getNumDpsInits());
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  SmallVector<unsigned> parallel, others;
  // An op that only asserts has no output.
  AffineMap written =
      outputs.empty()
          ? AffineMap::getMultiDimIdentityMap(op.getNumLoops(), op.getContext())
          : outputs.front();
  for (AffineExpr expr : written.getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    if (loop &&
        iterators[loop.getPosition()] == utils::IteratorType::parallel &&
        !llvm::is_contained(parallel, loop.getPosition()) &&
        llvm::all_of(outputs, [&](AffineMap map) {
          return map.getResultPosition(expr).has_value();
        }))
      parallel.push_back(loop.getPosition());
  }
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    if (!llvm::is_contained(parallel, loop))
      others.push_back(loop);

  // On a CPU, the innermost loop should walk along memory.
  bool readsAlongOutput =
      !isForGpu && !parallel.empty() && maps.front().getNumResults() != 0 &&
      maps.front().getResults().back().isFunctionOfDim(parallel.back());
  stage.accumulates = !others.empty() && !outputs.empty() &&
                      !readsAlongOutput &&
                      llvm::none_of(others, [&](unsigned loop) {
                        return llvm::any_of(outputs, [&](AffineMap map) {
                          return map.isFunctionOfDim(loop);
                        });
                      });
  if (!others.empty() && readsAlongOutput)
    others.push_back(parallel.pop_back_val());
  stage.parallelDepth = parallel.size();
  stage.order = std::move(parallel);
  llvm::append_range(stage.order, others);
}

/// Linalg leaves disagreeing dynamic sizes undefined; here they fail the run.
static Stage createStage(linalg::LinalgOp op, bool isForGpu) {
  Stage stage;
  stage.op = op;
  chooseLoopOrder(stage, isForGpu);
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (unsigned loop : stage.order) {
    SmallVector<std::pair<Value, unsigned>> dims;
    op.mapIterationSpaceDimToAllOperandDims(loop, dims);
    SmallVector<OpFoldResult> sizes;
    for (auto [buffer, axis] : dims)
      sizes.push_back(
          getAsOpFoldResult(b.createOrFold<memref::DimOp>(buffer, axis)));
    if (sizes.empty())
      sizes.push_back(op.createLoopRanges(b, op.getLoc())[loop].size);
    const auto *constant = llvm::find_if(sizes, llvm::IsaPred<Attribute>);
    OpFoldResult extent = constant != sizes.end() ? *constant : sizes.front();
    stage.extents.push_back(extent);
    for (OpFoldResult size : sizes)
      if (size != extent && isa<Value>(size))
        cf::AssertOp::create(
            b,
            arith::CmpIOp::create(
                b, arith::CmpIPredicate::eq, cast<Value>(size),
                getValueOrCreateConstantIndexOp(b, op.getLoc(), extent)),
            "two sizes that must be equal differ");
  }
  return stage;
}

/// All parallel loops but one, which is left to vectorize.
static unsigned getPreferredDepth(const Stage &stage) {
  return std::min<unsigned>(stage.parallelDepth,
                            std::max<size_t>(stage.order.size(), 2) - 1);
}

//===----------------------------------------------------------------------===//
// Groups
//===----------------------------------------------------------------------===//

namespace {
struct Access {
  Value buffer;
  bool writes;
  /// Row r of the stage touches only the r-th equal part of the root buffer.
  bool followsRows;
};
} // namespace

static SmallVector<Access> getAccesses(const Stage &stage, unsigned depth) {
  linalg::LinalgOp op = stage.op;
  SmallVector<Access> accesses;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    AffineMap map = op.getMatchingIndexingMap(&operand);
    bool followsRows = map.getNumResults() >= depth;
    for (unsigned i = 0; followsRows && i < depth; ++i)
      followsRows =
          map.getResult(i) == getAffineDimExpr(stage.order[i], op.getContext());
    for (Value view = operand.get(); isBufferView(view.getDefiningOp());
         view = view.getDefiningOp()->getOperand(0))
      followsRows &= !isa<memref::SubViewOp, memref::ReinterpretCastOp>(
          view.getDefiningOp());
    accesses.push_back({operand.get(), op.isDpsInit(&operand), followsRows});
  }
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
    if (isa<BaseMemRefType>(use->get().getType()))
      accesses.push_back({use->get(),
                          !isa<memref::LoadOp, memref::DimOp>(use->getOwner()),
                          false});
  });
  return accesses;
}

/// Whether `next` provably has the rows of the stages before it.
static bool hasSameRows(ArrayRef<Stage> stages, const Stage &next,
                        unsigned depth) {
  return llvm::any_of(stages, [&](const Stage &stage) {
    if (ArrayRef(stage.extents).take_front(depth) ==
        ArrayRef(next.extents).take_front(depth))
      return true;
    for (const Access &a : getAccesses(stage, depth))
      for (const Access &b : getAccesses(next, depth))
        if (a.buffer == b.buffer && a.followsRows && b.followsRows)
          return true;
    return false;
  });
}

/// Stages may share their rows if no row reads what another row writes.
static bool canShareRows(ArrayRef<Stage> stages, unsigned depth) {
  DenseSet<Value> written, scattered;
  for (auto [index, stage] : llvm::enumerate(stages)) {
    if (stage.parallelDepth < depth ||
        (index != 0 && !hasSameRows(stages.take_front(index), stage, depth)))
      return false;
    for (const Access &access : getAccesses(stage, depth)) {
      Value root = getRoot(access.buffer);
      if (!isDistinctRoot(root))
        return false;
      if (access.writes)
        written.insert(root);
      if (!access.followsRows)
        scattered.insert(root);
    }
  }
  return llvm::none_of(written,
                       [&](Value root) { return scattered.contains(root); });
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

static bool tryAppend(LoopKernel &kernel, const Stage &stage, bool isForGpu) {
  constexpr size_t kMaxStages = 24;
  unsigned depth = std::max(kernel.depth, getPreferredDepth(stage));
  kernel.stages.push_back(stage);
  if (kernel.stages.size() > 1 &&
      (depth == 0 || kernel.stages.size() > kMaxStages ||
       (isForGpu && boundWords(kernel.stages) > kMaxKernelWords) ||
       !canShareRows(kernel.stages, depth))) {
    kernel.stages.pop_back();
    return false;
  }
  kernel.depth = depth;
  return true;
}

/// Rows must be long enough to pay for finding their indices.
static void lengthenRows(LoopKernel &kernel) {
  constexpr int64_t kMinRowLength = 32;
  auto isShort = [&](const Stage &stage) {
    int64_t length = 1;
    for (OpFoldResult extent : llvm::drop_begin(stage.extents, kernel.depth))
      length *= getConstantIntValue(extent).value_or(kMinRowLength);
    return length < kMinRowLength;
  };
  while (kernel.depth > 1 && llvm::all_of(kernel.stages, isShort))
    --kernel.depth;
}

static void findLocals(LoopKernel &kernel) {
  int64_t stackBytes = int64_t{64} * 1024;
  DenseSet<Operation *> members;
  llvm::MapVector<Value, bool> followsRows;
  for (const Stage &stage : kernel.stages) {
    members.insert(stage.op);
    members.insert_range(stage.fills);
    for (const Access &access : getAccesses(stage, kernel.depth))
      followsRows.try_emplace(access.buffer, true).first->second &=
          access.followsRows;
  }
  for (auto [buffer, follows] : followsRows) {
    auto alloc = buffer.getDefiningOp<memref::AllocOp>();
    if (!follows || !alloc ||
        alloc->getBlock() != kernel.stages.front().op->getBlock() ||
        !llvm::all_of(buffer.getUsers(),
                      [&](Operation *user) { return members.contains(user); }))
      continue;
    ArrayRef<int64_t> row = getShape(buffer).drop_front(kernel.depth);
    if (ShapedType::isDynamicShape(row))
      continue;
    int64_t bytes = ShapedType::getNumElements(row) *
                    getStorageBytes(getElementTypeOrSelf(buffer));
    if (bytes <= stackBytes) {
      stackBytes -= bytes;
      kernel.locals.push_back(buffer);
    }
  }
}

/// A thread takes an element if all stages have the same ones, and else a warp
/// takes a row.
static void chooseLanes(LoopKernel &kernel) {
  unsigned depth = kernel.stages.front().parallelDepth;
  auto suitsThread = [&](const Stage &stage) {
    return stage.parallelDepth == depth && !isWorthAWarp(stage);
  };
  if (llvm::all_of(kernel.stages, suitsThread) &&
      (kernel.stages.size() == 1 || canShareRows(kernel.stages, depth)))
    kernel.depth = depth;
  else
    kernel.lanes = kWarpLanes;
}

static Value multiply(RuntimeBuilder &b, int64_t factor,
                      ArrayRef<OpFoldResult> extents) {
  Value product = arith::ConstantIndexOp::create(b, factor);
  for (OpFoldResult extent : extents)
    product = b.createOrFold<arith::MulIOp>(
        product, getValueOrCreateConstantIndexOp(b, b.getLoc(), extent));
  return product;
}

/// Estimates the scalar operations of one row.
static Value emitRowCost(LoopKernel &kernel, RuntimeBuilder &b) {
  Value cost = arith::ConstantIndexOp::create(b, 0);
  for (Stage &stage : kernel.stages) {
    // A transcendental expands to a polynomial.
    auto steps = static_cast<int64_t>(stage.op->getNumOperands());
    for (Operation &step : *stage.op.getBlock())
      steps += step.getName().getDialectNamespace() == "math" ? 16 : 1;
    cost = b.createOrFold<arith::AddIOp>(
        cost,
        multiply(b, steps, ArrayRef(stage.extents).drop_front(kernel.depth)));
  }
  return cost;
}

static void describeRows(const LoopKernel &kernel, qkernel::LaunchOp op) {
  DenseSet<Value> written, scattered;
  for (const Stage &stage : kernel.stages) {
    for (const Access &access : getAccesses(stage, kernel.depth)) {
      if (access.writes)
        written.insert(getRoot(access.buffer));
      if (!access.followsRows)
        scattered.insert(getRoot(access.buffer));
    }
  }
  if (!llvm::set_intersects(written, scattered))
    setRowUses(op, llvm::map_to_vector(op.getArguments(), [&](Value root) {
                 return written.contains(root)     ? RowUse::WritesOwnRow
                        : scattered.contains(root) ? RowUse::ReadsAnywhere
                                                   : RowUse::ReadsOwnRow;
               }));
}

static void launch(LoopKernel kernel, RuntimeBuilder &b) {
  if (kernel.stages.empty())
    return;
  if (b.isForGpu()) {
    chooseLanes(kernel);
  } else {
    lengthenRows(kernel);
    findLocals(kernel);
  }
  b.setLoc(kernel.stages.front().op.getLoc());
  b.setInsertionPoint(kernel.stages.back().op);

  SmallVector<Value> arguments;
  func::FuncOp function =
      (b.isForGpu() ? emitGpuLoops : emitHostLoops)(kernel, b, arguments);
  // A slot in a loop would take more of the stack in each iteration.
  function.walk([&](memref::AllocaOp op) {
    if (op->getNumOperands() == 0 &&
        op.getOperation() != &function.front().front())
      op->moveBefore(&function.front().front());
  });
  function->setAttr(kKernelAttr, b.getStringAttr(b.getDevice()));
  if (llvm::all_of(arguments, [](Value value) {
        return !isa<BaseMemRefType>(value.getType()) || isDistinctRoot(value);
      }))
    function->setAttr(kNoAliasAttr, b.getUnitAttr());
  function = b.addDeduplicated(function);

  Value cost = b.isForGpu() ? arith::ConstantIndexOp::create(b, kernel.lanes)
                            : emitRowCost(kernel, b);

  auto op = qkernel::LaunchOp::create(
      b, function.getName(),
      multiply(
          b, 1,
          ArrayRef(kernel.stages.front().extents).take_front(kernel.depth)),
      cost, arguments);
  describeRows(kernel, op);
  for (Stage &stage : kernel.stages) {
    stage.op->erase();
    for (linalg::FillOp fill : stage.fills)
      fill.erase();
  }
}

/// Takes over the fills just before `stage` that only start its accumulators.
static void absorbFills(Stage &stage, std::vector<Stage> &earlier) {
  while (stage.accumulates && !earlier.empty()) {
    auto fill = dyn_cast<linalg::FillOp>(earlier.back().op.getOperation());
    if (!fill || !llvm::is_contained(stage.op.getDpsInits(), fill.output()) ||
        fill.value().getType() != getElementTypeOrSelf(fill.output()) ||
        llvm::count_if(getAccesses(stage, 0),
                       [&](const Access &access) {
                         return getRoot(access.buffer) ==
                                getRoot(fill.output());
                       }) != 1 ||
        !llvm::all_of(stage.op.getDpsInitsMutable(), [&](OpOperand &output) {
          return stage.op.getMatchingIndexingMap(&output)
              .isProjectedPermutation();
        }))
      return;
    stage.fills.push_back(fill);
    earlier.pop_back();
  }
}

static void outlineBlock(Block &block, RuntimeBuilder &builder) {
  std::vector<Stage> run;
  auto flush = [&] {
    LoopKernel kernel;
    for (const Stage &stage : run) {
      if (tryAppend(kernel, stage, builder.isForGpu()))
        continue;
      launch(std::exchange(kernel, {}), builder);
      tryAppend(kernel, stage, builder.isForGpu());
    }
    launch(std::move(kernel), builder);
    run.clear();
  };
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
      Stage stage = createStage(linalgOp, builder.isForGpu());
      absorbFills(stage, run);
      run.push_back(std::move(stage));
    } else if (!isTransparent(op)) {
      flush();
    }
  }
  flush();
}

/// A small tensor that the body of a linalg op makes lasts for one element.
static void moveToStack(memref::AllocOp op) {
  constexpr int64_t kMaxElements = 256;
  if (!isa<linalg::LinalgOp>(op->getParentOp()) ||
      !op.getType().hasStaticShape() ||
      op.getType().getNumElements() > kMaxElements)
    return;
  OpBuilder builder(op);
  op->replaceAllUsesWith(
      memref::AllocaOp::create(builder, op.getLoc(), op.getType()));
  op.erase();
}

void outlineKernels(func::FuncOp function, RuntimeBuilder &runtime) {
  function.walk(moveToStack);
  SetVector<Block *> blocks;
  function.walk([&](linalg::LinalgOp op) { blocks.insert(op->getBlock()); });
  for (Block *block : blocks)
    outlineBlock(*block, runtime);
}

} // namespace mlir::qgraph

//===- OutlineKernels.cpp - Grouping linalg ops into kernels --------------===//

#include "Dialect/Common.h"
#include "Lowering/Loops/LoopKernel.h"
#include "Lowering/Pass.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/SetOperations.h"

namespace mlir::qgraph {

//===----------------------------------------------------------------------===//
// One op
//===----------------------------------------------------------------------===//

static void chooseLoopOrder(Stage &stage, bool vectorizes) {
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

  bool readsAlongOutput =
      vectorizes && !parallel.empty() && maps.front().getNumResults() != 0 &&
      maps.front().getResults().back().isFunctionOfDim(parallel.back());
  auto indexesOutput = [&](unsigned loop) {
    return llvm::any_of(
        outputs, [&](AffineMap map) { return map.isFunctionOfDim(loop); });
  };
  stage.accumulates = !others.empty() && !outputs.empty() &&
                      !readsAlongOutput && llvm::none_of(others, indexesOutput);
  if (!others.empty() && readsAlongOutput)
    others.push_back(parallel.pop_back_val());
  stage.parallelDepth = parallel.size();
  stage.order = std::move(parallel);
  llvm::append_range(stage.order, others);
}

/// Linalg leaves disagreeing dynamic sizes undefined; here they fail the run.
static Stage createStage(linalg::LinalgOp op, bool vectorizes) {
  Stage stage;
  stage.op = op;
  chooseLoopOrder(stage, vectorizes);
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (unsigned loop : stage.order) {
    SmallVector<std::pair<Value, unsigned>> dims;
    op.mapIterationSpaceDimToAllOperandDims(loop, dims);
    SmallVector<OpFoldResult> sizes;
    for (auto [buffer, axis] : dims)
      sizes.push_back(getAsOpFoldResult(getBufferSize(b, buffer, axis)));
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

SmallVector<BufferAccess> getAccesses(const Stage &stage, unsigned depth) {
  linalg::LinalgOp op = stage.op;
  SmallVector<BufferAccess> accesses;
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
    for (const BufferAccess &a : getAccesses(stage, depth))
      for (const BufferAccess &b : getAccesses(next, depth))
        if (a.buffer == b.buffer && a.followsRows && b.followsRows)
          return true;
    return false;
  });
}

namespace {
/// The root buffers that some stages write, and those of which a row touches
/// more than its own part.
struct RootUses {
  RootUses(ArrayRef<Stage> stages, unsigned depth) {
    for (const Stage &stage : stages) {
      for (const BufferAccess &access : getAccesses(stage, depth)) {
        Value root = getRoot(access.buffer);
        areDistinct &= isDistinctRoot(root);
        if (access.writes)
          written.insert(root);
        if (!access.followsRows)
          scattered.insert(root);
      }
    }
  }
  bool rowsInterfere() const {
    return llvm::set_intersects(written, scattered);
  }

  DenseSet<Value> written, scattered;
  bool areDistinct = true;
};
} // namespace

bool canShareRows(ArrayRef<Stage> stages, unsigned depth) {
  for (auto [index, stage] : llvm::enumerate(stages))
    if (stage.parallelDepth < depth ||
        (index != 0 && !hasSameRows(stages.take_front(index), stage, depth)))
      return false;
  RootUses roots(stages, depth);
  return roots.areDistinct && !roots.rowsInterfere();
}

static bool tryAppend(LoopKernel &kernel, const Stage &stage,
                      const LoopBackend &backend) {
  constexpr size_t kMaxStages = 24;
  unsigned depth = std::max(kernel.depth, getPreferredDepth(stage));
  kernel.stages.push_back(stage);
  if (kernel.stages.size() > 1 &&
      (depth == 0 || kernel.stages.size() > kMaxStages ||
       !backend.fits(kernel.stages) || !canShareRows(kernel.stages, depth))) {
    kernel.stages.pop_back();
    return false;
  }
  kernel.depth = depth;
  return true;
}

Value multiplyExtents(RuntimeBuilder &b, int64_t factor,
                      ArrayRef<OpFoldResult> extents) {
  Value product = arith::ConstantIndexOp::create(b, factor);
  for (OpFoldResult extent : extents)
    product = b.createOrFold<arith::MulIOp>(
        product, getValueOrCreateConstantIndexOp(b, b.getLoc(), extent));
  return product;
}

/// How the kernel uses each buffer among `arguments`. Null if a row writes
/// beyond its own part, so that the launch cannot be cut.
static ArrayAttr describeUses(Builder &b, const LoopKernel &kernel,
                              ValueRange arguments) {
  RootUses roots(kernel.stages, kernel.depth);
  if (roots.rowsInterfere())
    return nullptr;
  SmallVector<Attribute> uses;
  for (Value root : arguments) {
    if (!isa<BaseMemRefType>(root.getType()))
      continue;
    qcall::Access read = roots.scattered.contains(root) ? qcall::Access::ReadAll
                                                        : qcall::Access::Read;
    uses.push_back(b.getAttr<qcall::BufferAttr>(
        roots.written.contains(root) ? qcall::Access::Write : read,
        getElementTypeOrSelf(root)));
  }
  return b.getArrayAttr(uses);
}

static void launch(LoopKernel kernel, RuntimeBuilder &b,
                   const LoopBackend &backend) {
  if (kernel.stages.empty())
    return;
  b.setLoc(kernel.stages.front().op.getLoc());
  b.setInsertionPoint(kernel.stages.back().op);
  LoopBackend::Outlined outlined = backend.outline(kernel, b);
  func::FuncOp function = outlined.function;
  Block &body = function.front();
  function.setFunctionType(b.getFunctionType(body.getArgumentTypes(),
                                             body.back().getOperandTypes()));
  // A slot in a loop would take more of the stack in each iteration.
  function.walk([&](memref::AllocaOp op) {
    if (op->getNumOperands() == 0 && op.getOperation() != &body.front())
      op->moveBefore(&body.front());
  });
  if (llvm::all_of(outlined.arguments, [](Value value) {
        return !isa<BaseMemRefType>(value.getType()) || isDistinctRoot(value);
      }))
    function->setAttr(kNoAliasAttr, b.getUnitAttr());
  Value rows = multiplyExtents(b, 1, kernel.getRowExtents());
  qcall::LaunchOp::create(b, b.addDeduplicated(function).getName(), rows,
                          outlined.itemCost, outlined.arguments,
                          describeUses(b, kernel, outlined.arguments));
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
                       [&](const BufferAccess &access) {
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

static void outlineBlock(Block &block, RuntimeBuilder &builder,
                         const LoopBackend &backend) {
  std::vector<Stage> run;
  auto flush = [&] {
    LoopKernel kernel;
    for (const Stage &stage : run) {
      if (tryAppend(kernel, stage, backend))
        continue;
      launch(std::exchange(kernel, {}), builder, backend);
      tryAppend(kernel, stage, backend);
    }
    launch(std::move(kernel), builder, backend);
    run.clear();
  };
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
      Stage stage = createStage(linalgOp, backend.vectorizes());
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

LogicalResult outlineKernels(ModuleOp module, const LoopBackend &backend) {
  RuntimeBuilder builder(module);
  for (func::FuncOp function : getEntries(module)) {
    function.walk(moveToStack);
    SetVector<Block *> blocks;
    WalkResult result = function.walk([&](linalg::LinalgOp op) -> WalkResult {
      if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
        return op.emitOpError("must be bufferized first");
      blocks.insert(op->getBlock());
      return success();
    });
    if (result.wasInterrupted())
      return failure();
    for (Block *block : blocks)
      outlineBlock(*block, builder, backend);
  }
  return success();
}

} // namespace mlir::qgraph

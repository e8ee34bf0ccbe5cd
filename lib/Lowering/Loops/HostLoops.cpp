//===- HostLoops.cpp - A loop kernel on a range of rows -------------------===//

#include "Lowering/Calls/Program.h"
#include "Lowering/Loops/LoopEmitter.h"
#include "Lowering/Pass.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_OUTLINEHOSTLOOPS
#include "qgraph/LoweringPasses.h.inc"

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

/// Whether each buffer lies in order along the last `count` loops, or does not
/// vary with them.
static bool mayJoinLoops(const Stage &stage, unsigned count) {
  linalg::LinalgOp op = stage.op;
  if (stage.parallelDepth != stage.order.size() || count > stage.order.size() ||
      op.hasIndexSemantics() ||
      !llvm::all_of(ArrayRef(stage.extents).take_back(count),
                    [](OpFoldResult x) { return getConstantIntValue(x); }))
    return false;
  ArrayRef<unsigned> loops = ArrayRef(stage.order).take_back(count);
  auto varies = [&](AffineExpr index) {
    return llvm::any_of(
        loops, [&](unsigned loop) { return index.isFunctionOfDim(loop); });
  };
  return llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
    ArrayRef<AffineExpr> indices =
        op.getMatchingIndexingMap(&operand).getResults();
    if (llvm::none_of(indices, varies))
      return true;
    return cast<MemRefType>(operand.get().getType()).getLayout().isIdentity() &&
           indices.size() >= count &&
           llvm::none_of(indices.drop_back(count), varies) &&
           llvm::all_of_zip(indices.take_back(count), loops,
                            [&](AffineExpr index, unsigned loop) {
                              return index ==
                                     getAffineDimExpr(loop, op.getContext());
                            });
  });
}

/// A short loop that ends in part of a vector spends most of its time there. So
/// it is joined with those around it, while enough rows are left for threads.
static void joinShortLoops(LoopKernel &kernel) {
  constexpr int64_t kVectorRun = 64, kLongRun = 1024;
  constexpr int64_t kFewestRows = 8, kMostForOneThread = 16384;
  auto countElements = [&](ArrayRef<OpFoldResult> extents) {
    double count = 1;
    for (OpFoldResult extent : extents)
      count *= double(getConstantIntValue(extent).value_or(kMostForOneThread));
    return count;
  };
  auto gainsFromJoining = [&](const Stage &stage) {
    ArrayRef<OpFoldResult> extents = stage.extents;
    if (!mayJoinLoops(stage, stage.joinedLoops + 1))
      return false;
    double length = countElements(extents.take_back(stage.joinedLoops));
    return length < kLongRun && int64_t(length) % kVectorRun != 0 &&
           (countElements(extents.drop_back(stage.joinedLoops + 1)) >=
                kFewestRows ||
            countElements(extents) < kMostForOneThread);
  };
  // Stages that share their rows have no loop to spare.
  if (kernel.stages.size() != 1)
    return;
  Stage &stage = kernel.stages.front();
  while (gainsFromJoining(stage))
    kernel.depth = std::min<unsigned>(kernel.depth,
                                      stage.order.size() - ++stage.joinedLoops);
}

static void findLocals(LoopKernel &kernel) {
  int64_t stackBytes = int64_t{64} * 1024;
  DenseSet<Operation *> members;
  llvm::MapVector<Value, bool> followsRows;
  for (const Stage &stage : kernel.stages) {
    members.insert(stage.op);
    members.insert_range(stage.fills);
    for (const BufferAccess &access : getAccesses(stage, kernel.depth))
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

/// Estimates the scalar operations of one row.
static Value emitRowCost(const LoopKernel &kernel, RuntimeBuilder &b) {
  Value cost = arith::ConstantIndexOp::create(b, 0);
  for (const Stage &stage : kernel.stages) {
    // A transcendental expands to a polynomial.
    auto steps = static_cast<int64_t>(stage.op->getNumOperands());
    for (Operation &step : stage.op->getRegion(0).front())
      steps += step.getName().getDialectNamespace() == "math" ? 16 : 1;
    cost = b.createOrFold<arith::AddIOp>(
        cost, multiplyExtents(
                  b, steps, ArrayRef(stage.extents).drop_front(kernel.depth)));
  }
  return cost;
}

namespace {
/// Builds `(begin, end, arguments...) -> message or null`.
class HostEmitter : LoopEmitter {
public:
  using LoopEmitter::LoopEmitter;

  LoopBackend::Outlined emit() {
    Value cost = emitRowCost(kernel, b);
    OpBuilder::InsertionGuard guard(b);
    begin(/*indices=*/2);
    Block &entry = function.front();
    auto rows =
        scf::ForOp::create(b, entry.getArgument(0), entry.getArgument(1),
                           arith::ConstantIndexOp::create(b, 1));
    SmallVector<Value> outer = enterRow(rows);
    for (const Stage &stage : kernel.stages)
      emitRest(stage, outer);

    b.setInsertionPointAfter(rows);
    func::ReturnOp::create(b, collectAssertions());
    function->setAttr(kKernelAttr, b.getStringAttr(kHostRuntime));
    return {function, arguments, cost};
  }

private:
  /// A branch to an error would stop vectorization, so each assertion becomes a
  /// running `and`. Returns the message of the first that failed, or null.
  Value collectAssertions() {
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
};

struct OutlineHostLoopsPass : impl::OutlineHostLoopsBase<OutlineHostLoopsPass>,
                              LoopBackend {
  bool vectorizes() const override { return true; }
  Outlined outline(LoopKernel &kernel, RuntimeBuilder &b) const override {
    lengthenRows(kernel);
    joinShortLoops(kernel);
    findLocals(kernel);
    kernel.takesOffsets = true;
    return HostEmitter(kernel, b).emit();
  }

  void runOnOperation() override {
    if (failed(outlineKernels(getOperation(), *this)))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph

//===- FormSlices.cpp - Choosing the calls to slice -----------------------===//
//
// Consecutive calls often work on the same independent parts of their tensors:
// the samples of a batch, the heads of an attention, or rows. Running them all
// on a few parts, and then on the next few, keeps what they pass on in the
// cache. Their number may be dynamic, as that of the tokens of a prompt is.
//
// Costs count the bytes that move between the L2 cache and what lies beyond.
//
//===----------------------------------------------------------------------===//

#include "Lowering/Calls/Program.h"
#include "Lowering/Loops/SliceLoop.h"
#include "Lowering/Memory/Buffers.h"
#include "Lowering/Pass.h"
#include "llvm/Support/DebugLog.h"

#include <numeric>

#define DEBUG_TYPE "qlower-slices"

namespace mlir::qgraph {

#define GEN_PASS_DEF_FORMSLICES
#include "qgraph/LoweringPasses.h.inc"

using qcall::Access;

constexpr int64_t kSliceCounts[] = {2,  3,  4,  6,  8,   12,  16, 24,
                                    32, 48, 64, 96, 128, 256, 512};
constexpr size_t kLongestRun = 128;
/// What a dynamic number of parts is planned for. Fewer take fewer slices.
constexpr int64_t kPlannedParts = 2048;

namespace {
struct SlicedCall {
  Operation *op;
  /// How many independent parts it has.
  int64_t parts = 1;
  /// Their number if it is dynamic; `parts` is then kPlannedParts.
  Value dynamicParts = nullptr;
  /// For each buffer, its root.
  SmallVector<std::pair<Value, Access>> uses = {};
  double weightBytes = 0, rows = 0;
};

/// The first and last call of an allocation that only these calls touch.
using Lifetimes = DenseMap<Value, std::pair<size_t, size_t>>;

struct SlicedRun {
  size_t end = 0;
  int64_t parts = 1, slices = 1;
  double gain = 0;
};
} // namespace

/// Whether `buffer` is all of its root, and has no dynamic size but
/// `dynamicParts`, if that is not null.
static bool isCutEvenly(Value buffer, Value dynamicParts) {
  for (; isBufferView(buffer.getDefiningOp());
       buffer = buffer.getDefiningOp()->getOperand(0))
    if (!isa<memref::ExpandShapeOp, memref::CollapseShapeOp, memref::CastOp>(
            buffer.getDefiningOp()))
      return false;
  if (!dynamicParts)
    return isDistinctRoot(buffer) &&
           cast<MemRefType>(buffer.getType()).hasStaticShape();
  auto alloc = buffer.getDefiningOp<memref::AllocOp>();
  return alloc &&
         llvm::equal(alloc.getDynamicSizes(), ValueRange(dynamicParts));
}

/// The one dynamic size of the allocation that `buffer` lies in, or null.
static Value findDynamicSize(Value buffer) {
  auto alloc = getRoot(buffer).getDefiningOp<memref::AllocOp>();
  return alloc && alloc.getDynamicSizes().size() == 1
             ? alloc.getDynamicSizes().front()
             : nullptr;
}

static SlicedCall describeCall(qcall::LaunchOp op) {
  std::optional<int64_t> count = getConstantIntValue(op.getCount());
  if (!op.getUses())
    return {op};
  SlicedCall call{op, count.value_or(kPlannedParts),
                  count ? nullptr : Value(op.getCount())};
  auto use = op.getUsesAttr().getAsRange<qcall::BufferAttr>().begin();
  for (Value argument : op.getArguments()) {
    if (!isa<BaseMemRefType>(argument.getType()))
      continue;
    Access access = (*use++).getAccess();
    if (access == Access::ReadAll ? !isDistinctRoot(argument)
                                  : !isCutEvenly(argument, call.dynamicParts))
      return {op};
    // A failed run must not leave an aliased input partly written.
    if (access == Access::Write && !argument.getDefiningOp<memref::AllocOp>())
      return {op};
    call.uses.emplace_back(argument, access);
  }
  return call;
}

/// The bytes of the first constant of the call's layer, or 0.
static int64_t countWeightBytes(qcall::InvokeOp op) {
  for (Attribute argument : op.getArguments())
    if (auto layer = dyn_cast<qcall::LayerAttr>(argument))
      for (Attribute source : layer.getArguments())
        if (auto weight = dyn_cast<ElementsAttr>(source))
          return countBytes(weight.getType());
  return 0;
}

static SlicedCall describeCall(qcall::InvokeOp op) {
  ValueRange buffers = op.getBuffers();
  if (buffers.empty())
    return {op};
  ArrayRef<int64_t> input = getShape(buffers.front()),
                    output = getShape(buffers.back());
  size_t axis = findSlicedAxis(op);
  if (axis >= std::min<size_t>(op.getIndependentAxes(), input.size()) ||
      output.empty() || llvm::is_contained(output, 0))
    return {op};
  bool isDynamic = ShapedType::isDynamic(input[axis]);
  SlicedCall call{op, isDynamic ? kPlannedParts : input[axis],
                  isDynamic ? findDynamicSize(buffers.front()) : nullptr};
  for (auto [buffer, use] : llvm::zip_equal(buffers, op.getUses())) {
    auto type = cast<MemRefType>(buffer.getType());
    if (use.getAccess() == Access::ReadAll && type.hasStaticShape() &&
        isCutEvenly(buffer, nullptr))
      continue;
    // The view must split the bytes as its root does.
    Type root = getRoot(buffer).getType();
    if (!isCutEvenly(buffer, call.dynamicParts) ||
        type.getNumDynamicDims() != size_t(isDynamic) ||
        (isDynamic &&
         (int64_t(axis) >= type.getRank() || !type.isDynamicDim(axis) ||
          countStaticBytes(type) != countStaticBytes(root))))
      return {op};
  }
  for (auto [buffer, use] : llvm::zip_equal(buffers, op.getUses()))
    call.uses.emplace_back(getRoot(buffer), use.getAccess());
  call.weightBytes = double(countWeightBytes(op));
  call.rows = 1;
  for (int64_t size : output.drop_back())
    call.rows *= double(ShapedType::isStatic(size) ? size : kPlannedParts);
  return call;
}

static Lifetimes findLifetimes(ArrayRef<SlicedCall> calls) {
  DenseSet<Operation *> members;
  Lifetimes lifetimes;
  for (auto [index, call] : llvm::enumerate(calls)) {
    members.insert(call.op);
    for (auto [root, use] : call.uses)
      if (root.getDefiningOp<memref::AllocOp>())
        lifetimes.try_emplace(root, index, index).first->second.second = index;
  }
  auto escapes = [&](Value root) {
    SmallVector<Operation *> users(root.getUsers());
    while (!users.empty())
      if (Operation *user = users.pop_back_val(); isBufferView(user))
        llvm::append_range(users, user->getUsers());
      else if (!members.contains(user))
        return true;
    return false;
  };
  for (Value root : llvm::filter_to_vector(lifetimes.keys(), escapes))
    lifetimes.erase(root);
  return lifetimes;
}

/// Nothing moves if a buffer stays in L2, and twice as much counts beyond L3.
static double estimateTraffic(double bytes, int64_t slices) {
  constexpr double kKiB = 1024;
  double slice = bytes / double(slices);
  return bytes * (std::clamp((slice - 384 * kKiB) / (640 * kKiB), 0.0, 1.0) +
                  std::clamp((slice - 3072 * kKiB) / (6144 * kKiB), 0.0, 1.0));
}

static double estimateOverhead(const SlicedCall &call, int64_t slices) {
  // A product fetches its weights once for each block of rows anyway, and
  // partly behind its arithmetic.
  constexpr double kBlockRows = 240, kExposed = 0.5, kBytesPerCall = 16384;
  return kBytesPerCall * double(slices - 1) +
         kExposed * call.weightBytes *
             std::max(double(slices) - std::ceil(call.rows / kBlockRows), 0.0);
}

/// Calls `visit` for each run that starts at `begin`, with its best slices.
static void forEachRun(ArrayRef<SlicedCall> calls, size_t begin,
                       const Lifetimes &lifetimes,
                       function_ref<void(SlicedRun)> visit) {
  std::array<double, std::size(kSliceCounts)> gains = {};
  DenseSet<Value> written, readAnywhere, closed;
  int64_t parts = 0;
  for (size_t last = begin; last < std::min(calls.size(), begin + kLongestRun);
       ++last) {
    const SlicedCall &call = calls[last];
    if (call.dynamicParts != calls[begin].dynamicParts)
      return;
    parts = std::gcd(parts, call.parts);
    for (auto [root, use] : call.uses) {
      if (use != Access::Read)
        (use == Access::Write ? written : readAnywhere).insert(root);
      if (written.contains(root) && readAnywhere.contains(root))
        return;
      auto lifetime = lifetimes.find(root);
      if (lifetime == lifetimes.end() || lifetime->second.first < begin ||
          lifetime->second.second != last || !written.contains(root) ||
          !closed.insert(root).second)
        continue;
      auto bytes = double(countStaticBytes(root.getType())) *
                   (call.dynamicParts ? kPlannedParts : 1);
      for (auto [gain, slices] : llvm::zip_equal(gains, kSliceCounts))
        gain += estimateTraffic(bytes, 1) - estimateTraffic(bytes, slices);
    }
    if (parts < 2)
      return;
    SlicedRun best{last + 1, parts};
    for (auto [gain, slices] : llvm::zip_equal(gains, kSliceCounts)) {
      gain -= estimateOverhead(call, slices);
      if (slices <= parts && gain > best.gain)
        best = {last + 1, parts, slices, gain};
    }
    if (best.gain > 0)
      visit(best);
  }
}

static void createLoop(ArrayRef<SlicedCall> calls, size_t begin, SlicedRun run,
                       const Lifetimes &lifetimes) {
  calls = calls.slice(begin, run.end - begin);
  SetVector<Value> outer;
  for (const SlicedCall &call : calls) {
    for (auto [root, use] : call.uses) {
      auto lifetime = lifetimes.find(root);
      if (use == Access::ReadAll || lifetime == lifetimes.end() ||
          lifetime->second.first < begin || lifetime->second.second >= run.end)
        outer.insert(root);
    }
  }
  LDBG() << "cutting " << calls.size() << " calls into " << run.slices
         << " slices, at " << calls.front().op->getLoc();
  ImplicitLocOpBuilder b(calls.back().op->getLoc(), calls.back().op);
  Value dynamicParts = calls.front().dynamicParts;
  auto loop = qcall::SlicesOp::create(
      b, dynamicParts ? 1 : run.parts, dynamicParts,
      llvm::divideCeil(run.parts, run.slices), outer.getArrayRef());
  Block &body = loop.getRegion().emplaceBlock();
  for (const SlicedCall &call : calls)
    call.op->moveBefore(&body, body.end());
  qcall::SlicesOp::ensureTerminator(loop.getRegion(), b, b.getLoc());
}

/// Finds the runs with the greatest gain in all, from the last call backwards.
static void sliceBestRuns(ArrayRef<SlicedCall> calls) {
  Lifetimes lifetimes = findLifetimes(calls);
  std::vector<SlicedRun> best(calls.size() + 1);
  for (size_t begin = calls.size(); begin-- > 0;) {
    best[begin] = {begin + 1, 1, 1, best[begin + 1].gain};
    forEachRun(calls, begin, lifetimes, [&](SlicedRun run) {
      run.gain += best[run.end].gain;
      if (run.gain > best[begin].gain)
        best[begin] = run;
    });
  }
  for (size_t begin = 0; begin < calls.size(); begin = best[begin].end)
    if (best[begin].slices > 1)
      createLoop(calls, begin, best[begin], lifetimes);
}

namespace {
struct FormSlicesPass : impl::FormSlicesBase<FormSlicesPass> {
  void runOnEntry(func::FuncOp function) override {
    std::vector<SlicedCall> calls;
    for (Operation *op :
         llvm::to_vector(llvm::make_pointer_range(function.front()))) {
      SlicedCall call{op};
      if (auto invoke = dyn_cast<qcall::InvokeOp>(op))
        call = describeCall(invoke);
      else if (auto launch = dyn_cast<qcall::LaunchOp>(op))
        call = describeCall(launch);
      else if (isTransparent(op) && !op->hasTrait<OpTrait::IsTerminator>())
        continue;
      if (call.parts > 1 && call.parts <= INT32_MAX)
        calls.push_back(std::move(call));
      else
        sliceBestRuns(std::exchange(calls, {}));
    }
    loops += llvm::range_size(function.getOps<qcall::SlicesOp>());
  }
};
} // namespace

} // namespace mlir::qgraph

#undef DEBUG_TYPE

//===- MarkSlices.cpp - Choosing the calls to slice -----------------------===//
//
// Costs count the bytes that move between the L2 cache and what lies beyond.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Common.h"
#include "Lowering/Calls/Program.h"
#include "Lowering/Loops/SliceMarks.h"
#include "Lowering/Memory/Buffers.h"

#include <numeric>

namespace mlir::qgraph {

constexpr int64_t kSliceCounts[] = {2,  3,  4,  6,  8,   12,  16, 24,
                                    32, 48, 64, 96, 128, 256, 512};
constexpr size_t kLongestRun = 128;

namespace {
struct SlicedCall {
  Operation *op;
  /// How many independent parts it has.
  int64_t parts = 1;
  /// For each buffer, its root.
  SmallVector<std::pair<Value, RowUse>> uses = {};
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

void setRowUses(qkernel::LaunchOp op, ArrayRef<RowUse> uses) {
  op->setAttr(kRowUsesAttr,
              DenseI8ArrayAttr::get(op.getContext(),
                                    llvm::map_to_vector(uses, [](RowUse use) {
                                      return int8_t(use);
                                    })));
}

static bool isWholeAndStatic(Value buffer) {
  for (; isBufferView(buffer.getDefiningOp());
       buffer = buffer.getDefiningOp()->getOperand(0))
    if (!isa<memref::ExpandShapeOp, memref::CollapseShapeOp, memref::CastOp>(
            buffer.getDefiningOp()))
      return false;
  return isDistinctRoot(buffer) &&
         cast<MemRefType>(buffer.getType()).hasStaticShape();
}

static SlicedCall describeCall(qkernel::LaunchOp op) {
  SlicedCall call{op};
  auto uses = op->getAttrOfType<DenseI8ArrayAttr>(kRowUsesAttr);
  std::optional<int64_t> count = getConstantIntValue(op.getCount());
  if (!uses || !count)
    return call;
  for (auto [argument, use] :
       llvm::zip_equal(op.getArguments(), uses.asArrayRef())) {
    if (!isa<BaseMemRefType>(argument.getType()))
      continue;
    if (RowUse(use) == RowUse::ReadsAnywhere ? !isDistinctRoot(argument)
                                             : !isWholeAndStatic(argument))
      return {op};
    // A failed run must not leave an aliased input partly written.
    if (RowUse(use) == RowUse::WritesOwnRow &&
        !argument.getDefiningOp<memref::AllocOp>())
      return {op};
    call.uses.emplace_back(argument, RowUse(use));
  }
  call.parts = *count;
  return call;
}

static SlicedCall describeCall(qkernel::InvokeOp op) {
  StringRef callee = op.getCallee();
  bool hasBatch = llvm::is_contained(
      {"conv2d", "matmul", "max_pool2d", "avg_pool2d"}, callee);
  if (!hasBatch && !llvm::is_contained({"linear", "quantize_rows", "quantize",
                                        "dequantize", "lookup"},
                                       callee))
    return {op};
  ValueRange buffers = op.getBuffers();
  if (!llvm::all_of(buffers, [](Value buffer) {
        return isWholeAndStatic(buffer) &&
               cast<MemRefType>(buffer.getType()).hasStaticShape();
      }))
    return {op};
  ArrayRef<int64_t> input = getShape(buffers.front()),
                    output = getShape(buffers.back());
  size_t axis = findSlicedAxis(op);
  if (axis + 1 >= input.size() || (hasBatch && axis != 0) ||
      llvm::is_contained(output, 0))
    return {op};
  SlicedCall call{op, input[axis]};
  size_t outputs = callee == "quantize_rows" ? 2 : 1;
  for (auto [index, buffer] : llvm::enumerate(buffers))
    call.uses.emplace_back(getRoot(buffer), index + outputs >= buffers.size()
                                                ? RowUse::WritesOwnRow
                                            : callee == "lookup" && index == 1
                                                ? RowUse::ReadsAnywhere
                                                : RowUse::ReadsOwnRow);
  if (ArrayAttr weights = op.getWeightsAttr()) {
    auto weight = cast<ElementsAttr>(weights[0]);
    call.weightBytes = double(weight.getNumElements() *
                              getStorageBytes(weight.getElementType()));
    call.rows = double(ShapedType::getNumElements(output.drop_back()));
  }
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
    parts = std::gcd(parts, call.parts);
    for (auto [root, use] : call.uses) {
      if (use != RowUse::ReadsOwnRow)
        (use == RowUse::WritesOwnRow ? written : readAnywhere).insert(root);
      if (written.contains(root) && readAnywhere.contains(root))
        return;
      auto lifetime = lifetimes.find(root);
      if (lifetime == lifetimes.end() || lifetime->second.first < begin ||
          lifetime->second.second != last || !written.contains(root) ||
          !closed.insert(root).second)
        continue;
      auto bytes = double(countBytes(root));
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

static void markRun(ArrayRef<SlicedCall> calls, size_t begin, SlicedRun run,
                    const Lifetimes &lifetimes) {
  SetVector<Value> outer;
  Operation *last = calls[run.end - 1].op;
  for (const SlicedCall &call : calls.slice(begin, run.end - begin)) {
    SmallVector<int8_t> places;
    for (auto [root, use] : call.uses) {
      auto lifetime = lifetimes.find(root);
      bool isInner =
          use != RowUse::ReadsAnywhere && lifetime != lifetimes.end() &&
          lifetime->second.first >= begin && lifetime->second.second < run.end;
      places.push_back(int8_t(isInner                        ? Place::Inner
                              : use == RowUse::ReadsAnywhere ? Place::Whole
                                                             : Place::Outer));
      if (!isInner)
        outer.insert(root);
    }
    call.op->setAttr(kPlacesAttr,
                     DenseI8ArrayAttr::get(last->getContext(), places));
    if (call.op != last)
      call.op->moveBefore(last);
  }
  OpBuilder builder(calls[begin].op);
  auto step = int32_t(llvm::divideCeil(run.parts, run.slices));
  for (StringRef callee : {kBeginSlices, kEndSlices}) {
    qkernel::InvokeOp::create(
        builder, last->getLoc(), callee, outer.getArrayRef(), {},
        {int32_t(run.parts), step},
        /*weights=*/nullptr, /*on_device=*/false, /*resident_bias=*/nullptr);
    builder.setInsertionPointAfter(last);
  }
}

/// Finds the runs with the greatest gain in all, from the last call backwards.
static void markBestRuns(ArrayRef<SlicedCall> calls) {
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
      markRun(calls, begin, best[begin], lifetimes);
}

void markSlices(func::FuncOp function) {
  std::vector<SlicedCall> calls;
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(function.front()))) {
    SlicedCall call{op};
    if (auto invoke = dyn_cast<qkernel::InvokeOp>(op))
      call = describeCall(invoke);
    else if (auto launch = dyn_cast<qkernel::LaunchOp>(op))
      call = describeCall(launch);
    else if (isTransparent(op) && !op->hasTrait<OpTrait::IsTerminator>())
      continue;
    if (call.parts > 1 && call.parts <= INT32_MAX)
      calls.push_back(std::move(call));
    else
      markBestRuns(std::exchange(calls, {}));
  }
}

} // namespace mlir::qgraph

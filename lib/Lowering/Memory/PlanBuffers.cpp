//===- PlanBuffers.cpp - Placing buffers in arenas ------------------------===//
//
// Buffers whose lifetimes do not meet share a slot. A slot is as large as its
// largest buffer; with dynamic shapes, each run computes that from its inputs.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Common.h"
#include "Lowering/Calls/Program.h"
#include "Lowering/Memory/Buffers.h"
#include "Lowering/Pass.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_PLANBUFFERS
#include "qgraph/LoweringPasses.h.inc"

constexpr int64_t kHostAlignment = 64, kDeviceAlignment = 512;

namespace {
struct Buffer {
  memref::AllocOp op;
  /// Positions of the first and last op that touches it.
  size_t first, last;
  /// The bytes for each index of the dynamic dimensions.
  int64_t staticBytes;
};

struct Slot {
  SmallVector<const Buffer *> buffers;
  size_t busyUntil = 0;
  int64_t staticBytes = 0;
  size_t dynamicDims = 0;
};
} // namespace

/// The ops that compute from the arguments alone, in order.
static SetVector<Operation *> findHoistable(Block &body) {
  SetVector<Operation *> hoistable;
  for (Operation &op : body.without_terminator()) {
    // The only LLVM loads so far read the input descriptors and weights table.
    bool pure = isa<LLVM::LoadOp>(op) ||
                (isMemoryEffectFree(&op) && op.getNumRegions() == 0);
    if (pure && llvm::all_of(op.getOperands(), [&](Value operand) {
          return !operand.getDefiningOp() ||
                 hoistable.contains(operand.getDefiningOp());
        }))
      hoistable.insert(&op);
  }
  return hoistable;
}

/// The first and last position of each op of `body`. The calls in a loop over
/// slices have their own, so that its inner buffers can share slots.
static DenseMap<Operation *, std::pair<size_t, size_t>> numberOps(Block &body) {
  DenseMap<Operation *, std::pair<size_t, size_t>> spans;
  size_t position = 0;
  for (Operation &op : body) {
    size_t first = ++position;
    if (auto loop = dyn_cast<qcall::SlicesOp>(op))
      for (Operation &call : *loop.getBody()) {
        ++position;
        spans[&call] = {position, position};
      }
    spans[&op] = {first, position};
  }
  return spans;
}

/// Those that an arena can hold, in the order of their first use.
static std::vector<Buffer>
findBuffers(func::FuncOp function, const SetVector<Operation *> &hoistable) {
  Block &body = function.front();
  auto spans = numberOps(body);
  BufferViewFlowAnalysis aliases(function);

  std::vector<Buffer> buffers;
  for (auto op : body.getOps<memref::AllocOp>()) {
    MemRefType type = op.getType();
    if (!type.getLayout().isIdentity() ||
        (type.getMemorySpace() && !qcall::isOnDevice(op)) ||
        !llvm::all_of(op.getDynamicSizes(), [&](Value size) {
          return hoistable.contains(size.getDefiningOp());
        }))
      continue;
    Buffer buffer{op, SIZE_MAX, 0, getStorageBytes(type.getElementType())};
    bool freedByHand = false;
    for (Value alias : aliases.resolve(op)) {
      for (Operation *user : alias.getUsers()) {
        freedByHand |= isa<memref::DeallocOp>(user);
        if (isMemoryEffectFree(user) &&
            !user->hasTrait<OpTrait::IsTerminator>())
          continue;
        auto [first, last] =
            spans[spans.contains(user) ? user
                                       : body.findAncestorOpInBlock(*user)];
        buffer.first = std::min(buffer.first, first);
        buffer.last = std::max(buffer.last, last);
      }
    }
    for (int64_t size : type.getShape())
      if (ShapedType::isStatic(size))
        buffer.staticBytes = int64_t(std::min<uint64_t>(
            llvm::SaturatingMultiply<uint64_t>(buffer.staticBytes, size),
            kMaxBufferBytes));
    if (buffer.first == SIZE_MAX)
      buffer.staticBytes = 0;
    if (!freedByHand)
      buffers.push_back(buffer);
  }
  llvm::sort(buffers, [&](const Buffer &a, const Buffer &b) {
    return std::pair(a.first, spans[a.op]) < std::pair(b.first, spans[b.op]);
  });
  return buffers;
}

/// Takes the free slot that has to grow least, then the one that wastes least.
static std::vector<Slot> assignSlots(ArrayRef<Buffer> buffers) {
  std::vector<Slot> slots;
  for (const Buffer &buffer : buffers) {
    size_t dynamicDims = buffer.op->getNumOperands();
    auto misfit = [&](const Slot &slot) {
      int64_t growth = buffer.staticBytes - slot.staticBytes;
      return std::pair(std::max<int64_t>(growth, 0), -growth);
    };
    Slot *best = nullptr;
    for (Slot &slot : slots)
      if (slot.busyUntil < buffer.first && slot.dynamicDims == dynamicDims &&
          (!best || misfit(slot) < misfit(*best)))
        best = &slot;
    if (!best)
      best = &slots.emplace_back();
    best->buffers.push_back(&buffer);
    best->busyUntil = std::max(best->busyUntil, buffer.last);
    best->staticBytes = std::max(best->staticBytes, buffer.staticBytes);
    best->dynamicDims = dynamicDims;
  }
  return slots;
}

static Value emitSlotBytes(ImplicitLocOpBuilder &b, const Slot &slot,
                           int64_t alignment) {
  auto constant = [&](int64_t x) -> Value {
    return arith::ConstantIntOp::create(b, x, 64);
  };
  Value largest = constant(0), limit = constant(kMaxBufferBytes);
  for (const Buffer *buffer : slot.buffers) {
    Value bytes = constant(buffer->staticBytes);
    for (Value extent : buffer->op->getOperands()) {
      Value size = b.createOrFold<arith::IndexCastOp>(b.getI64Type(), extent);
      // A negative size saturates too, so the run fails before it is used.
      auto product = arith::MulUIExtendedOp::create(b, bytes, size);
      Value fits = arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                         product.getHigh(), constant(0));
      bytes = arith::SelectOp::create(
          b, fits, arith::MinUIOp::create(b, product.getLow(), limit), limit);
    }
    largest = b.createOrFold<arith::MaxUIOp>(largest, bytes);
  }
  return b.createOrFold<arith::AndIOp>(
      b.createOrFold<arith::AddIOp>(largest, constant(alignment - 1)),
      constant(-alignment));
}

namespace {
class PlanBuffersPass : public impl::PlanBuffersBase<PlanBuffersPass> {
  /// Asks for an arena, and replaces `buffers` with views of it.
  void placeInArena(ImplicitLocOpBuilder &b, ArrayRef<Buffer> buffers,
                    bool isOnDevice) {
    std::vector<Slot> slots = assignSlots(buffers);
    placed += buffers.size();
    slotCount += slots.size();
    SmallVector<Value> offsets = {arith::ConstantIntOp::create(b, 0, 64)};
    for (const Slot &slot : slots)
      offsets.push_back(b.createOrFold<arith::AddIOp>(
          offsets.back(),
          emitSlotBytes(b, slot,
                        isOnDevice ? kDeviceAlignment : kHostAlignment)));
    auto bytes = MemRefType::get(
        {ShapedType::kDynamic}, b.getI8Type(), AffineMap(),
        isOnDevice ? qcall::DeviceAttr::get(b.getContext()) : nullptr);
    Value arena = qcall::ArenaOp::create(b, bytes, offsets.back());
    for (auto [slot, offset] : llvm::zip(slots, offsets)) {
      Value shift =
          b.createOrFold<arith::IndexCastOp>(b.getIndexType(), offset);
      for (const Buffer *buffer : slot.buffers) {
        memref::AllocOp op = buffer->op;
        op->replaceAllUsesWith(memref::ViewOp::create(
            b, op.getType(), arena, shift, op.getDynamicSizes()));
      }
    }
  }

  void runOnEntry(func::FuncOp function) override {
    IRRewriter rewriter(function.getContext());
    (void)runRegionDCE(rewriter, function.getBody());
    bufferization::hoistBuffersFromLoops(function);

    Block &body = function.front();
    SetVector<Operation *> hoistable = findHoistable(body);
    Operation *start = &*llvm::find_if(
        body, [&](Operation &op) { return !hoistable.contains(&op); });
    for (Operation *op : hoistable)
      op->moveBefore(start);
    std::vector<Buffer> onHost, onDevice;
    for (Buffer &buffer : findBuffers(function, hoistable))
      (qcall::isOnDevice(buffer.op) ? onDevice : onHost).push_back(buffer);

    ImplicitLocOpBuilder b(function.getLoc(), start);
    placeInArena(b, onHost, /*isOnDevice=*/false);
    if (!onDevice.empty())
      placeInArena(b, onDevice, /*isOnDevice=*/true);
    for (Buffer &buffer : llvm::concat<Buffer>(onHost, onDevice))
      buffer.op.erase();

    // What is left is made in a loop or sized by data. A device has no heap.
    for (auto op : body.getOps<memref::AllocOp>()) {
      if (qcall::isOnDevice(op)) {
        emitError(op.getLoc())
            << "the size of a tensor on the device must follow "
               "from the shapes of the inputs, not from data";
        return signalPassFailure();
      }
    }
    // A result on the heap is freed before the caller reads it.
    if (containsOp(function, llvm::IsaPred<memref::AllocOp>))
      for (auto op : body.getOps<qcall::OutputOp>())
        op.setCopy(true);
  }
};
} // namespace

} // namespace mlir::qgraph

//===- PlanBuffers.cpp - Placing buffers in arenas ------------------------===//
//
// Buffers whose lifetimes do not meet share a slot. A slot is as large as its
// largest buffer; with dynamic shapes, each run computes that from its inputs.
//
//===----------------------------------------------------------------------===//

#include "Lowering/Calls/RuntimeBuilder.h"
#include "Lowering/Lowering.h"
#include "Targets/Offload/Offload.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

constexpr int64_t kHostAlignment = 64, kDeviceAlignment = 512;

namespace {
struct Buffer {
  memref::AllocOp op;
  /// Positions of the first and last op that touches it.
  size_t first, last;
  /// The bytes for each index of the dynamic dimensions.
  int64_t staticBytes;
  bool isOnDevice = false;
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

static std::vector<Buffer>
findBuffers(func::FuncOp function, const SetVector<Operation *> &hoistable) {
  Block &body = function.front();
  DenseMap<Operation *, size_t> positions;
  for (auto [position, op] : llvm::enumerate(body))
    positions[&op] = position;
  BufferViewFlowAnalysis aliases(function);

  std::vector<Buffer> buffers;
  for (auto op : body.getOps<memref::AllocOp>()) {
    MemRefType type = op.getType();
    if (!type.getLayout().isIdentity() || type.getMemorySpace() ||
        !llvm::all_of(op.getDynamicSizes(), [&](Value size) {
          return hoistable.contains(size.getDefiningOp());
        }))
      continue;
    Buffer buffer{op, SIZE_MAX, 0, getStorageBytes(type.getElementType())};
    bool freedByHand = false;
    for (Value alias : aliases.resolve(op)) {
      for (OpOperand &use : alias.getUses()) {
        Operation *user = use.getOwner();
        buffer.isOnDevice |= isDeviceBuffer(use);
        freedByHand |= isa<memref::DeallocOp>(user);
        if (isMemoryEffectFree(user) &&
            !user->hasTrait<OpTrait::IsTerminator>())
          continue;
        size_t position = positions[body.findAncestorOpInBlock(*user)];
        buffer.first = std::min(buffer.first, position);
        buffer.last = std::max(buffer.last, position);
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
    return std::pair(a.first, positions[a.op]) <
           std::pair(b.first, positions[b.op]);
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

static SmallVector<Value> getSizes(RuntimeBuilder &b, memref::AllocOp op) {
  return llvm::map_to_vector(op.getDynamicSizes(), [&](Value size) {
    return b.createOrFold<arith::IndexCastOp>(b.getI64Type(), size);
  });
}

static Value emitSlotBytes(RuntimeBuilder &b, const Slot &slot,
                           int64_t alignment) {
  Value largest = b.createI64(0), limit = b.createI64(kMaxBufferBytes);
  for (const Buffer *buffer : slot.buffers) {
    Value bytes = b.createI64(buffer->staticBytes);
    for (Value size : getSizes(b, buffer->op)) {
      // A negative size saturates too, so the run fails before it is used.
      auto product = arith::MulUIExtendedOp::create(b, bytes, size);
      Value fits = arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                         product.getHigh(), b.createI64(0));
      bytes = arith::SelectOp::create(
          b, fits, arith::MinUIOp::create(b, product.getLow(), limit), limit);
    }
    largest = b.createOrFold<arith::MaxUIOp>(largest, bytes);
  }
  return b.createOrFold<arith::AndIOp>(
      b.createOrFold<arith::AddIOp>(largest, b.createI64(alignment - 1)),
      b.createI64(-alignment));
}

/// Emits the call that gives an arena, and replaces `buffers` with parts of it.
static void placeInArena(func::FuncOp function, RuntimeBuilder &b,
                         ArrayRef<Buffer> buffers, bool isOnDevice) {
  std::vector<Slot> slots = assignSlots(buffers);
  SmallVector<Value> offsets = {b.createI64(0)};
  for (const Slot &slot : slots)
    offsets.push_back(b.createOrFold<arith::AddIOp>(
        offsets.back(),
        emitSlotBytes(b, slot,
                      isOnDevice ? kDeviceAlignment : kHostAlignment)));
  Value base = b.createSlot(b.getPointerType());
  b.createCall(b.getSymbol("arena", isOnDevice), b.getI32Type(),
               {function.getArgument(kContext), offsets.back(), base});
  base = LLVM::LoadOp::create(b, b.getPointerType(), base);
  for (auto [slot, offset] : llvm::zip(slots, offsets)) {
    Value data = LLVM::GEPOp::create(b, b.getPointerType(), b.getI8Type(), base,
                                     ValueRange{offset});
    for (const Buffer *buffer : slot.buffers) {
      memref::AllocOp op = buffer->op;
      op.replaceAllUsesWith(
          b.createBuffer(op.getType(), data, getSizes(b, op)));
    }
  }
}

/// A device has no heap.
static LogicalResult verifyDeviceBuffersArePlaced(func::FuncOp function) {
  BufferViewFlowAnalysis aliases(function);
  for (auto op : function.front().getOps<memref::AllocOp>())
    for (Value alias : aliases.resolve(op))
      if (llvm::any_of(alias.getUses(), isDeviceBuffer))
        return emitError(op.getLoc())
               << "the size of a tensor on the device must follow from the "
                  "shapes of the inputs, not from data";
  return success();
}

FailureOr<bool> planBuffers(func::FuncOp function, RuntimeBuilder &b) {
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
  for (const Buffer &buffer : findBuffers(function, hoistable))
    (buffer.isOnDevice ? onDevice : onHost).push_back(buffer);

  b.setLoc(function.getLoc());
  b.setInsertionPoint(start);
  placeInArena(function, b, onHost, /*isOnDevice=*/false);
  if (!onDevice.empty())
    placeInArena(function, b, onDevice, /*isOnDevice=*/true);
  for (Buffer &buffer : llvm::concat<Buffer>(onHost, onDevice))
    buffer.op.erase();

  if (!function.walk([](memref::AllocOp) { return WalkResult::interrupt(); })
           .wasInterrupted())
    return false;
  if (failed(verifyDeviceBuffersArePlaced(function)))
    return failure();
  // A result on the heap is freed before the caller reads it.
  for (auto op : body.getOps<qkernel::InvokeOp>())
    if (op.getCallee() == kSetOutput)
      op.setCallee(kCopyOutput);
  return true;
}

} // namespace mlir::qgraph

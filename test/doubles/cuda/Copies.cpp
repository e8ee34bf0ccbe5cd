//===- Copies.cpp - Accesses to memory, and asynchronous copies -----------===//
//
// A copy moves its bytes at once, but its target is poisoned until it lands. So
// ASan reports any use from the earliest time to the latest.
//
//===----------------------------------------------------------------------===//

#include "Block.h"
#include "HopperIntrinsics.h"

using namespace qrt;
using namespace qrt::emulator;

char *cuda::sharedMemory() { return currentBlock->shared.data(); }

uint32_t cuda::sharedAddress(const void *pointer) {
  if (!currentBlock->shared.contains(pointer, 0))
    dieInThread("the pointer is outside shared memory");
  return currentBlock->shared.addressOf(pointer);
}

void emulator::checkAccess(const void *address, size_t bytes, size_t alignment,
                           bool mayBeShared) {
  if (uintptr_t(address) & (alignment - 1))
    dieInThread("a vector is misaligned");
  if (mayBeShared && currentBlock->shared.contains(address, bytes))
    dieOnHazard(currentBlock->hazards.load(
        currentBlock->shared.offsetOf(address), currentThread));
  else if (!machine().isOnDevice(address, bytes, machine().runningDevice))
    dieInThread("a vector is outside the device's memory");
}

/// Fills `target` from `source`, and poisons it.
static void startCopy(Block &block, char *target, const void *source,
                      size_t bytes) {
  if (!block.shared.contains(target, bytes))
    dieInThread("the target of a copy is outside shared memory");
  if (__asan_region_is_poisoned(target, bytes))
    dieInThread("another copy to the same target is in flight, or the target "
                "holds an mbarrier");
  dieOnHazard(block.tileRows.issueCopy(block.shared.addressOf(target), bytes));
  std::memcpy(target, source, bytes);
  __asan_poison_memory_region(target, bytes);
}

//===----------------------------------------------------------------------===//
// cp.async
//===----------------------------------------------------------------------===//

void cuda::copyAsyncOrZero(void *target, const void *source, bool isPresent) {
  static constexpr char kZeros[kCopyBytes] = {};
  if ((uintptr_t(target) | uintptr_t(source)) % kCopyBytes != 0)
    dieInThread("an address of cp.async is not aligned to 16 bytes");
  if (isPresent)
    checkAccess(source, kCopyBytes, kCopyBytes, false);
  Copy copy = {static_cast<char *>(target), currentThread->copyGroups};
  startCopy(*currentBlock, copy.target, isPresent ? source : kZeros,
            kCopyBytes);
  dieOnHazard(currentBlock->hazards.issueCopy(
      currentBlock->shared.offsetOf(target), currentThread));
  currentThread->copies.push_back(copy);
}

void cuda::commitCopies() { ++currentThread->copyGroups; }

void emulator::awaitCopyGroups(int pending) {
  Block &block = *currentBlock;
  std::vector<Copy> &copies = currentThread->copies;
  auto copy = copies.begin();
  for (; copy != copies.end() &&
         copy->group < currentThread->copyGroups - pending;
       ++copy) {
    __asan_unpoison_memory_region(copy->target, kCopyBytes);
    block.hazards.landCopy(block.shared.offsetOf(copy->target), currentThread);
    block.tileRows.store(block.shared.addressOf(copy->target));
  }
  copies.erase(copies.begin(), copy);
}

void cuda::expectCopies(uint32_t barrier) {
  PhaseBarrier &found = PhaseBarrier::find(*currentBlock, barrier);
  for (const Copy &copy : currentThread->copies)
    found.addCopy(copy.target);
  currentThread->copies.clear();
}

//===----------------------------------------------------------------------===//
// The copy engine
//===----------------------------------------------------------------------===//

static void startBulkCopy(Block &block, uint32_t address, const void *source,
                          int bytes, uint32_t barrier) {
  char *target = block.shared.at(address);
  startCopy(block, target, source, bytes);
  PhaseBarrier::find(block, barrier).addBulkCopy(target, bytes);
}

void cuda::copyBytes(void *target, const void *source, int bytes,
                     uint32_t barrier) {
  if (bytes <= 0 ||
      (uintptr_t(target) | uintptr_t(source) | bytes) % kCopyBytes != 0)
    dieInThread("a bulk copy is not in aligned pieces of 16 bytes");
  checkAccess(source, bytes, kCopyBytes, false);
  startBulkCopy(*currentBlock, sharedAddress(target), source, bytes, barrier);
}

static const TileMap &openMap(const cuda::TensorMap &opaque) {
  const auto &map = reinterpret_cast<const TileMap &>(opaque);
  if (map.tileRows == 0)
    dieInThread("the tensor map was not encoded");
  return map;
}

/// The swizzled tile at this place, with zeros outside the tensor.
static std::vector<char> readTile(const TileMap &map, int64_t byte, int64_t row,
                                  int64_t matrix) {
  std::vector<char> tile(map.tileRows * kRowBytes);
  int64_t begin = std::max<int64_t>(byte, 0),
          end = std::min(byte + kRowBytes, map.rowBytes);
  if (begin >= end || matrix < 0 || matrix >= map.matrices)
    return tile;
  for (int64_t from = std::max<int64_t>(row, 0);
       from < std::min(row + map.tileRows, map.rows); ++from) {
    const char *source =
        map.data + matrix * map.matrixStride + from * map.rowStride;
    checkAccess(source + begin, end - begin, kPieceBytes, false);
    for (int64_t piece = begin; piece < end; piece += kPieceBytes)
      std::memcpy(&tile[swizzle((from - row) * kRowBytes + piece - byte)],
                  source + piece, std::min<int64_t>(end - piece, kPieceBytes));
  }
  return tile;
}

void emulator::startTileCopy(void *tile, const cuda::TensorMap &map, int byte,
                             int row, int matrix, uint32_t barrier,
                             bool isToPair) {
  uint32_t address = cuda::sharedAddress(tile);
  if (address % kPatternBytes != 0 || byte % kPieceBytes != 0)
    dieInThread("a tile is not aligned to 1024 bytes, or its source to 16");
  std::vector<char> bytes = readTile(openMap(map), byte, row, matrix);
  for (int rank = 0; rank <= int(isToPair); ++rank)
    startBulkCopy(isToPair ? findBlock(rank) : *currentBlock, address,
                  bytes.data(), int(bytes.size()), barrier);
}

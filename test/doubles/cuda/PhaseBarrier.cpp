//===- PhaseBarrier.cpp - An mbarrier -------------------------------------===//

#include "Block.h"
#include "HopperIntrinsics.h"

using namespace qrt;
using namespace qrt::emulator;

static constexpr int kLargestCount = (1 << 20) - 1;

PhaseBarrier &PhaseBarrier::find(Block &block, uint32_t address) {
  auto found = block.barriers.find(address);
  if (found == block.barriers.end())
    dieInThread("the mbarrier is not initialized");
  return found->second;
}

void PhaseBarrier::arrive(int announcedBytes) {
  if (announcedBytes < 0 || missingBytes + announcedBytes > kLargestCount)
    dieInThread("an mbarrier's count of bytes is out of range");
  if (missingArrivals == 0)
    dieInThread("an mbarrier's phase has too many arrivals");
  if (seenPhase != phase)
    dieInThread("an arrival comes before any wait saw the last phase end");
  missingBytes += announcedBytes;
  --missingArrivals;
  endPhaseIfComplete();
}

void PhaseBarrier::await(int parity) {
  if (parity != 0 && parity != 1)
    dieInThread("a parity is 0 or 1");
  if (phase % 2 == parity) {
    isAwaited = true;
    scheduleLanding();
    suspendFor({&phase, phase + 1,
                "at an mbarrier that lacks arrivals or has the wrong bytes"});
  }
  if (phase % 2 == parity)
    dieInThread("an mbarrier ended two phases during one wait");
  seenPhase = phase;
}

void PhaseBarrier::addBulkCopy(char *target, int bytes) {
  bulkCopies.push_back({target, bytes});
  scheduleLanding();
}

void PhaseBarrier::addCopy(char *target) {
  copies.push_back(target);
  scheduleLanding();
}

void PhaseBarrier::scheduleLanding() {
  if (isAwaited && hasCopies() && !std::exchange(isLanding, true))
    block.cluster.lateWork.emplace_back([this] { land(); });
}

void PhaseBarrier::land() {
  isLanding = false;
  for (char *target : copies) {
    __asan_unpoison_memory_region(target, kCopyBytes);
    block.tileRows.store(block.shared.addressOf(target));
  }
  copies.clear();
  endPhaseIfComplete();
  while (!bulkCopies.empty()) {
    BulkCopy copy = bulkCopies.back();
    bulkCopies.pop_back();
    __asan_unpoison_memory_region(copy.target, copy.bytes);
    missingBytes -= copy.bytes;
    endPhaseIfComplete();
  }
}

void PhaseBarrier::endPhaseIfComplete() {
  if (missingArrivals != 0 || missingBytes != 0 || !copies.empty())
    return;
  if (!bulkCopies.empty())
    die("block %u: an mbarrier's phase ended before all its copies landed",
        block.index.x);
  ++phase;
  missingArrivals = arrivals;
  isAwaited = false;
  block.hazards.passBarrier();
}

/// The barrier's bytes stay poisoned, since nothing else may use them.
void cuda::initBarrier(uint32_t barrier, int arrivals) {
  constexpr size_t kBytes = sizeof(uint64_t);
  Block &block = *currentBlock;
  char *bytes = block.shared.at(barrier);
  if (barrier % kBytes != 0 || !block.shared.contains(bytes, kBytes) ||
      __asan_address_is_poisoned(bytes))
    dieInThread("an mbarrier needs 8 aligned, free bytes of shared memory");
  if (arrivals < 1 || arrivals > kLargestCount)
    dieInThread("an mbarrier's count of arrivals is out of range");
  __asan_poison_memory_region(bytes, kBytes);
  block.barriers.try_emplace(barrier, block, arrivals);
}

void cuda::arriveExpecting(uint32_t barrier, int bytes) {
  PhaseBarrier::find(*currentBlock, barrier).arrive(bytes);
}

void cuda::arriveInBlock(uint32_t barrier, int rank) {
  PhaseBarrier::find(findBlock(rank), barrier).arrive(0);
}

void cuda::awaitPhase(uint32_t barrier, int parity) {
  PhaseBarrier::find(*currentBlock, barrier).await(parity);
}

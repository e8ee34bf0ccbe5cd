//===- Grid.cpp - Running the threads of a kernel -------------------------===//

#include "Grid.h"
#include "Fiber.h"
#include "Hazards.h"
#include "Machine.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

using namespace qrt;
using namespace qrt::emulator;

Index threadIdx, blockIdx, blockDim, gridDim;

namespace {
/// A cp.async in flight.
struct Copy {
  char *target;
  int64_t group;
  char bytes[kCopyBytes];
};

enum class State { Ready, InWarp, AtBarrier, AwaitsKernels, Done };

struct Thread {
  Index index;
  State state;
  std::unique_ptr<Fiber> fiber;
  WarpInstruction instruction;
  void *operands;
  std::vector<Copy> copies;
  int64_t committedGroups;
};

/// Shared memory between wide poisoned margins, aligned to 16 and no more.
class SharedMemory {
public:
  explicit SharedMemory(size_t bytes) : bytes(bytes) {
    static Arena arenas[2];
    arena = &arenas[arenas[0].isTaken];
    arena->isTaken = true;
    if (!std::exchange(arena->isPoisoned, true))
      __asan_poison_memory_region(arena->bytes, sizeof(arena->bytes));
  }
  SharedMemory(const SharedMemory &) = delete;
  ~SharedMemory() {
    __asan_poison_memory_region(data(), bytes);
    arena->isTaken = false;
  }

  char *data() const { return arena->bytes + kLargest + 16; }
  bool contains(const void *address, size_t size) const {
    return size <= bytes &&
           uintptr_t(address) - uintptr_t(data()) <= bytes - size;
  }
  size_t offsetOf(const void *address) const {
    return static_cast<const char *>(address) - data();
  }
  void scramble() {
    __asan_unpoison_memory_region(data(), bytes);
    std::memset(data(), kUnwrittenByte, bytes);
  }

private:
  static constexpr size_t kLargest = 256 << 10;
  struct Arena {
    alignas(32) char bytes[3 * kLargest];
    bool isTaken, isPoisoned;
  };
  Arena *arena;
  size_t bytes;
};
} // namespace

static Index unflatten(uint32_t index, Index extents) {
  return {index % extents.x, index / extents.x % extents.y,
          index / extents.x / extents.y};
}

static std::vector<uint32_t> shuffledIndices(size_t count) {
  std::vector<uint32_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  std::shuffle(indices.begin(), indices.end(), machine().random);
  return indices;
}

static size_t volume(Index extents) {
  return size_t(extents.x) * extents.y * extents.z;
}

/// The state of whichever block of a grid is running.
class qrt::emulator::Block {
public:
  explicit Block(const Launch &launch)
      : launch(launch), shared(launch.sharedBytes), hazards(launch.sharedBytes),
        threads(volume(launch.threads)) {
    for (size_t flat = 0; flat < threads.size(); ++flat)
      threads[flat].index = unflatten(flat, launch.threads);
  }

  void begin(uint32_t flatIndex);
  /// Runs to the end, or if `isEarly` until it waits for earlier kernels.
  void run();

  const Launch &launch;
  SharedMemory shared;
  Hazards hazards;
  bool isEarly = false, hasAwaitedKernels = false;

private:
  void resume(Thread &thread);
  void runWarp(size_t first);
  /// Readies the threads that are in `state`, and tells whether there were any.
  bool release(State state);

  Index index = {};
  std::vector<Thread> threads;
};

static Block *currentBlock;
static Thread *currentThread;

[[noreturn]] static void dieInThread(const char *reason) {
  die("thread %u of block (%u, %u, %u): %s", threadIdx.x, blockIdx.x,
      blockIdx.y, blockIdx.z, reason);
}

static void dieOnHazard(const char *hazard) {
  if (hazard)
    dieInThread(hazard);
}

static void suspendAs(State state) {
  currentThread->state = state;
  Fiber::suspend();
}

/// A fiber serves one thread after another.
static void serveThreads() {
  for (;;) {
    const Launch &launch = currentBlock->launch;
    launch.invoke(launch.handle, launch.parameter.data());
    suspendAs(State::Done);
  }
}

void Block::begin(uint32_t flatIndex) {
  index = unflatten(flatIndex, launch.blocks);
  shared.scramble();
  hazards.passBarrier();
  for (Thread &thread : threads) {
    thread.state = State::Ready;
    thread.copies.clear();
    thread.committedGroups = 0;
  }
}

void Block::resume(Thread &thread) {
  // Never destroyed, since the machine may run work as the program ends.
  static auto &idle = *new std::vector<std::unique_ptr<Fiber>>;
  if (!thread.fiber) {
    if (idle.empty())
      idle.push_back(std::make_unique<Fiber>(serveThreads));
    thread.fiber = std::move(idle.back());
    idle.pop_back();
  }
  currentThread = &thread;
  threadIdx = thread.index;
  thread.fiber->resume();
  if (thread.state == State::Done)
    idle.push_back(std::move(thread.fiber));
}

void Block::runWarp(size_t first) {
  Thread *lanes = &threads[first];
  unsigned count = std::min<size_t>(threads.size() - first, kLanes);
  for (;;) {
    // An odd stride visits every lane.
    unsigned draw = machine().random(), stride = draw / kLanes | 1;
    for (unsigned step = 0; step < kLanes; ++step) {
      unsigned lane = (draw + step * stride) % kLanes;
      if (lane < count && lanes[lane].state == State::Ready)
        resume(lanes[lane]);
    }

    void *operands[kLanes];
    unsigned arrived = 0, agreeing = 0;
    for (unsigned lane = 0; lane < count; ++lane) {
      if (lanes[lane].state == State::AwaitsKernels)
        return;
      arrived += lanes[lane].state == State::InWarp;
      agreeing += lanes[lane].instruction == lanes[0].instruction;
      operands[lane] = lanes[lane].operands;
    }
    if (arrived == 0)
      return;
    if (arrived != kLanes || agreeing != kLanes)
      dieInThread("only a part of the warp reached a shuffle or an mma");
    lanes[0].instruction(operands);
    for (unsigned lane = 0; lane < kLanes; ++lane)
      lanes[lane].state = State::Ready;
  }
}

bool Block::release(State state) {
  bool found = false;
  for (Thread &thread : threads)
    if (thread.state == state) {
      thread.state = State::Ready;
      found = true;
    }
  if (found && state == State::AtBarrier)
    hazards.passBarrier();
  return found;
}

void Block::run() {
  currentBlock = this;
  blockIdx = index;
  blockDim = launch.threads;
  gridDim = launch.blocks;
  // A barrier waits for the threads that have not ended.
  do {
    for (size_t warp : shuffledIndices((threads.size() + kLanes - 1) / kLanes))
      runWarp(warp * kLanes);
  } while (!release(State::AwaitsKernels) && release(State::AtBarrier));
}

Grid::Grid(const Launch &launch)
    : order(shuffledIndices(volume(launch.blocks))),
      block(std::make_unique<Block>(launch)) {}

Grid::~Grid() = default;

void Grid::startEarly() {
  block->begin(order[0]);
  block->isEarly = hasStarted = true;
  block->run();
  block->isEarly = false;
}

void Grid::finish() {
  for (uint32_t index : order) {
    if (!std::exchange(hasStarted, false))
      block->begin(index);
    block->run();
  }
  // The next kernel would wait for this one alone.
  if (block->launch.overlaps && !block->hasAwaitedKernels)
    die("an overlapping kernel ended without waiting for earlier ones");
}

void emulator::runInWarp(WarpInstruction instruction, void *operands) {
  currentThread->instruction = instruction;
  currentThread->operands = operands;
  suspendAs(State::InWarp);
}

char *cuda::sharedMemory() { return currentBlock->shared.data(); }

void cuda::syncBlock() { suspendAs(State::AtBarrier); }

void cuda::awaitEarlierKernels() {
  currentBlock->hasAwaitedKernels = true;
  if (currentBlock->isEarly)
    suspendAs(State::AwaitsKernels);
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

/// The source is read at once. The target is poisoned until the wait, so that
/// ASan reports any use of it.
void cuda::copyAsyncOrZero(void *target, const void *source, bool isPresent) {
  if ((uintptr_t(target) | uintptr_t(source)) % kCopyBytes != 0)
    dieInThread("an address of cp.async is not aligned to 16 bytes");
  if (!currentBlock->shared.contains(target, kCopyBytes))
    dieInThread("the target of cp.async is outside shared memory");
  if (__asan_address_is_poisoned(target))
    dieInThread("another cp.async to the same target is in flight");
  dieOnHazard(currentBlock->hazards.issueCopy(
      currentBlock->shared.offsetOf(target), currentThread));
  Copy copy = {static_cast<char *>(target), currentThread->committedGroups, {}};
  if (isPresent) {
    checkAccess(source, kCopyBytes, kCopyBytes, false);
    std::memcpy(copy.bytes, source, kCopyBytes);
  }
  __asan_poison_memory_region(target, kCopyBytes);
  currentThread->copies.push_back(copy);
}

void cuda::commitCopies() { ++currentThread->committedGroups; }

void emulator::awaitCopyGroups(int pending) {
  std::vector<Copy> &copies = currentThread->copies;
  auto copy = copies.begin();
  for (; copy != copies.end() &&
         copy->group < currentThread->committedGroups - pending;
       ++copy) {
    __asan_unpoison_memory_region(copy->target, kCopyBytes);
    std::memcpy(copy->target, copy->bytes, kCopyBytes);
    currentBlock->hazards.landCopy(currentBlock->shared.offsetOf(copy->target),
                                   currentThread);
  }
  copies.erase(copies.begin(), copy);
}

//===- Grid.cpp - Running the threads of a kernel -------------------------===//

#include "Block.h"

#include <numeric>

using namespace qrt;
using namespace qrt::emulator;

Index threadIdx, blockIdx, blockDim, gridDim;
Block *emulator::currentBlock;
Thread *emulator::currentThread;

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

void emulator::dieInThread(const char *reason) {
  die("thread %u of block (%u, %u, %u): %s", threadIdx.x, blockIdx.x,
      blockIdx.y, blockIdx.z, reason);
}

void emulator::suspendFor(const Wait &wait) {
  currentThread->wait = wait;
  Fiber::suspend();
}

void emulator::runInWarp(WarpInstruction instruction, void *operands) {
  currentThread->instruction = instruction;
  currentThread->operands = operands;
  suspendFor({});
}

Block &emulator::findBlock(int rank) {
  std::deque<Block> &blocks = currentBlock->cluster.blocks;
  if (size_t(rank) >= blocks.size())
    dieInThread("the cluster has no block of this rank");
  if (blocks[rank].hasEnded())
    dieInThread("the other block of the cluster has ended");
  return blocks[rank];
}

static void checkEndOf(const Block &block) {
  constexpr size_t kGroupThreads = 4 * kLanes;
  for (const auto &[address, barrier] : block.barriers)
    if (barrier.hasCopies())
      dieInThread("the block ended while a copy to it is in flight");
  const std::vector<Thread> &threads = block.threads;
  for (size_t flat = 0; flat < threads.size(); ++flat) {
    size_t last = flat | (kGroupThreads - 1);
    if (threads[flat].trace !=
        (last < threads.size() ? threads[last].trace : 0))
      dieInThread("only a part of a warpgroup ran a wgmma or a setmaxnreg");
  }
}

/// A fiber serves one thread after another.
static void serveThreads() {
  for (;;) {
    Block &block = *currentBlock;
    const Launch &launch = block.cluster.launch;
    launch.invoke(launch.handle, launch.parameter.data());
    if (!currentThread->products.empty())
      dieInThread("the thread ended while its wgmma is in flight");
    currentThread->hasEnded = true;
    for (Gathering *gathering : {&block.gathering, &block.cluster.gathering}) {
      --gathering->live;
      if (gathering->tryToPass())
        block.hazards.passBarrier();
    }
    if (block.hasEnded())
      checkEndOf(block);
    suspendFor({});
  }
}

static void resume(Thread &thread) {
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
  if (thread.hasEnded)
    idle.push_back(std::move(thread.fiber));
}

/// Tells whether any lane could run.
static bool runWarp(Block &block, size_t first) {
  currentBlock = &block;
  blockIdx = block.index;
  Thread *lanes = &block.threads[first];
  unsigned count = std::min<size_t>(block.threads.size() - first, kLanes);
  auto isReady = [](const Thread &thread) {
    return !thread.hasEnded && !thread.instruction && thread.wait.isOver();
  };
  if (std::none_of(lanes, lanes + count, isReady))
    return false;
  for (;;) {
    // An odd stride visits every lane.
    unsigned draw = machine().random(), stride = draw / kLanes | 1;
    for (unsigned step = 0; step < kLanes; ++step) {
      unsigned lane = (draw + step * stride) % kLanes;
      if (lane < count && isReady(lanes[lane]))
        resume(lanes[lane]);
    }

    WarpInstruction instruction = lanes[0].instruction;
    auto agrees = [&](Thread &lane) { return lane.instruction == instruction; };
    if (!instruction || std::count_if(lanes, lanes + count, agrees) != kLanes)
      return true;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      lanes[lane].instruction = nullptr;
    instruction(lanes);
  }
}

/// Names the first of each run of threads that wait for the same.
[[noreturn]] static void reportDeadlock(const Cluster &cluster) {
  std::string waits;
  for (const Block &block : cluster.blocks) {
    const char *previous = nullptr;
    for (const Thread &thread : block.threads) {
      const char *subject =
          thread.instruction
              ? "at an instruction that only a part of the warp reached"
              : thread.wait.subject;
      if (subject && subject != previous)
        waits += "\n  thread " + std::to_string(thread.index.x) + " of block " +
                 std::to_string(block.index.x) + " waits " + subject;
      previous = subject;
    }
  }
  die("deadlock:%s", waits.c_str());
}

Grid::Grid(const Launch &launch)
    : order(shuffledIndices(volume(launch.blocks) / launch.cluster)),
      warps(shuffledIndices((volume(launch.threads) + kLanes - 1) / kLanes *
                            launch.cluster)),
      cluster(std::make_unique<Cluster>(launch)) {
  for (unsigned rank = 0; rank < launch.cluster; ++rank) {
    Block &block = cluster->blocks.emplace_back(
        *cluster, volume(launch.threads), launch.sharedBytes);
    for (size_t flat = 0; flat < block.threads.size(); ++flat)
      block.threads[flat].index = unflatten(flat, launch.threads);
  }
}

Grid::~Grid() = default;

void Grid::begin(uint32_t clusterIndex) {
  const Launch &launch = cluster->launch;
  uint32_t flat = clusterIndex * launch.cluster;
  cluster->gathering = {volume(launch.threads) * launch.cluster};
  for (Block &block : cluster->blocks) {
    block.index = unflatten(flat++, launch.blocks);
    block.shared.scramble();
    block.hazards.passBarrier();
    block.tileRows.reset(block.shared.endAddress());
    block.gathering = {block.threads.size()};
    block.barriers.clear();
    for (Thread &thread : block.threads) {
      thread.hasEnded = thread.hasBegunProducts = false;
      thread.copies.clear();
      thread.trace = thread.productGroups = thread.finishedProductGroups = 0;
    }
  }
}

void Grid::run() {
  blockDim = cluster->launch.threads;
  gridDim = cluster->launch.blocks;
  size_t size = cluster->blocks.size();
  auto &lateWork = cluster->lateWork;
  while (cluster->gathering.live > 0) {
    std::shuffle(warps.begin(), warps.end(), machine().random);
    bool hasRun = false;
    for (uint32_t warp : warps)
      hasRun |= runWarp(cluster->blocks[warp % size], warp / size * kLanes);
    if (hasRun)
      continue;
    if (lateWork.empty() && cluster->hasItsTurn)
      reportDeadlock(*cluster);
    if (lateWork.empty())
      return;
    std::swap(lateWork[machine().random() % lateWork.size()], lateWork.back());
    lateWork.back()();
    lateWork.pop_back();
  }
}

void Grid::startEarly() {
  begin(order[0]);
  hasStarted = true;
  cluster->hasItsTurn = 0;
  run();
  cluster->hasItsTurn = 1;
}

void Grid::finish() {
  for (uint32_t index : order) {
    if (!std::exchange(hasStarted, false))
      begin(index);
    run();
  }
  // The next kernel would wait for this one alone.
  if (cluster->launch.overlaps && !cluster->hasAwaitedKernels)
    die("an overlapping kernel ended without waiting for earlier ones");
}

//===- Block.h - The state of running threads -------------------*- C++ -*-===//

#ifndef QRT_DOUBLES_BLOCK_H
#define QRT_DOUBLES_BLOCK_H

#include "Fiber.h"
#include "Hazards.h"
#include "PhaseBarrier.h"
#include "SharedMemory.h"
#include "Tiles.h"

#include <deque>

namespace qrt::emulator {

constexpr int kLanes = 32, kNamedBarriers = 16;

/// Is over once `*counter` has reached `least`.
struct Wait {
  bool isOver() const { return !counter || *counter >= least; }

  const int64_t *counter = nullptr;
  int64_t least = 0;
  /// For the report of a deadlock.
  const char *subject = nullptr;
};

/// A cp.async in flight.
struct Copy {
  char *target;
  int64_t group;
};

/// A thread's part of a wgmma in flight.
struct WarpgroupProduct {
  void *sums;
  int columns;
  /// Shared addresses. `a` is 0 for f16, which comes from `fragment`.
  uint32_t a, b;
  uint32_t fragment[4];
  int64_t group;
};

struct Thread;
/// Acts for the kLanes threads from `lanes` on, and may make them wait.
using WarpInstruction = void (*)(Thread *lanes);

struct Thread {
  template <typename T>
  T &operandsAs() const {
    return *static_cast<T *>(operands);
  }

  Index index;
  std::unique_ptr<Fiber> fiber;
  bool hasEnded;
  Wait wait;
  /// Not null while the thread waits for the rest of its warp.
  WarpInstruction instruction;
  void *operands;

  std::vector<Copy> copies;
  int64_t copyGroups;

  std::vector<WarpgroupProduct> products;
  int64_t productGroups, finishedProductGroups;
  bool hasBegunProducts;
  /// A hash of the instructions on which a warpgroup must agree.
  uint64_t trace;
};

/// A barrier for all threads that have not ended.
struct Gathering {
  /// Tells whether the last of them has come, and if so lets them go.
  bool tryToPass() {
    if (waiting < live)
      return false;
    waiting = 0;
    ++passes;
    return true;
  }

  size_t live = 0, waiting = 0;
  int64_t passes = 0;
};

/// One use of a named barrier.
struct Meeting {
  int expected;
  int64_t arrived = 0;
  bool vote = false;
};

struct Cluster;

struct Block {
  Block(Cluster &cluster, size_t threadCount, size_t sharedBytes)
      : cluster(cluster), threads(threadCount), shared(sharedBytes),
        hazards(sharedBytes) {}

  bool hasEnded() const { return gathering.live == 0; }

  Cluster &cluster;
  Index index = {};
  std::vector<Thread> threads;
  SharedMemory shared;
  Hazards hazards;
  TileRows tileRows;
  Gathering gathering;
  std::shared_ptr<Meeting> meetings[kNamedBarriers];
  /// By shared address.
  std::map<uint32_t, PhaseBarrier> barriers;
};

/// The blocks that run together. Most launches have only one.
struct Cluster {
  explicit Cluster(const Launch &launch) : launch(launch) {}

  const Launch &launch;
  std::deque<Block> blocks;
  Gathering gathering;
  /// Work that a thread waits for. One happens when no thread can go on.
  std::vector<std::function<void()>> lateWork;
  /// 0 until the earlier kernels have finished.
  int64_t hasItsTurn = 1;
  bool hasAwaitedKernels = false;
};

extern Block *currentBlock;
extern Thread *currentThread;

[[noreturn]] void dieInThread(const char *reason);
inline void dieOnHazard(const char *hazard) {
  if (hazard)
    dieInThread(hazard);
}

/// Lets other threads run, even if the wait is already over.
void suspendFor(const Wait &wait);

/// Returns once the whole warp has called this, and `instruction` has run.
void runInWarp(WarpInstruction instruction, void *operands);

/// The cluster's block number `rank`. Dies unless it is running.
Block &findBlock(int rank);

} // namespace qrt::emulator

#endif // QRT_DOUBLES_BLOCK_H

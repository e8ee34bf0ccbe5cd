//===- Grid.h - Running the threads of a kernel -----------------*- C++ -*-===//
//
// Blocks run one at a time, in a shuffled order. So do the warps of a block,
// each as far as the next barrier, and the lanes of a warp, each as far as the
// next instruction that needs them all. Threads thus drift as far apart as the
// kernel lets them.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_DOUBLES_GRID_H
#define QRT_DOUBLES_GRID_H

#include "HostIntrinsics.h"

#include <memory>
#include <vector>

namespace qrt::emulator {

constexpr int kLanes = 32;

struct Launch {
  const void *handle;
  Invoker invoke;
  std::vector<char> parameter;
  Index blocks, threads;
  size_t sharedBytes;
  /// Whether it may start before the previous kernel has finished.
  bool overlaps;
};

class Block;

/// One run of a launch. At most two exist at a time.
class Grid {
public:
  explicit Grid(const Launch &launch);
  ~Grid();

  /// Runs one block until its threads wait for earlier kernels.
  void startEarly();
  void finish();

private:
  std::vector<uint32_t> order;
  std::unique_ptr<Block> block;
  bool hasStarted = false;
};

/// Computes an instruction from the operands of all lanes.
using WarpInstruction = void (*)(void *const (&operands)[kLanes]);

/// Returns once the whole warp has called this, and `instruction` has run.
void runInWarp(WarpInstruction instruction, void *operands);

} // namespace qrt::emulator

#endif // QRT_DOUBLES_GRID_H

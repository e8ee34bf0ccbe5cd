//===- Grid.h - Running the threads of a kernel -----------------*- C++ -*-===//
//
// Clusters run one at a time, in a shuffled order. So do the warps of a
// cluster, each until it has to wait, and the lanes of a warp, each as far as
// the next instruction that needs them all. Threads thus drift as far apart as
// the kernel lets them.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_DOUBLES_GRID_H
#define QRT_DOUBLES_GRID_H

#include "HostIntrinsics.h"

#include <memory>
#include <vector>

namespace qrt::emulator {

constexpr unsigned kLargestCluster = 2, kMostGrids = 4;

struct Launch {
  struct alignas(kParameterAlignment) Line {
    char bytes[kParameterAlignment];
  };

  const void *handle;
  Invoker invoke;
  std::vector<Line> parameter;
  Index blocks, threads;
  size_t sharedBytes;
  /// The blocks of a cluster, along x.
  unsigned cluster;
  /// Whether it may start before the previous kernel has finished.
  bool overlaps;
};

struct Cluster;

/// One run of a launch. At most kMostGrids exist at a time.
class Grid {
public:
  explicit Grid(const Launch &launch);
  ~Grid();

  /// Runs one cluster until its threads wait for earlier kernels.
  void startEarly();
  void finish();

private:
  void begin(uint32_t clusterIndex);
  void run();

  std::vector<uint32_t> order, warps;
  std::unique_ptr<Cluster> cluster;
  bool hasStarted = false;
};

} // namespace qrt::emulator

#endif // QRT_DOUBLES_GRID_H

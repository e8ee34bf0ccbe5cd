//===- Context.h - The CUDA runtime's context -------------------*- C++ -*-===//

#ifndef QRT_CUDA_CONTEXT_H
#define QRT_CUDA_CONTEXT_H

#include "Device/DeviceContext.h"
#include "qrt/cuda.h"

struct cublasLtContext;

namespace qrt::cuda {

struct Tiling;

struct LaunchShape {
  /// Along x, y and z.
  int64_t blocks[3];
  int threads;
  int sharedBytes = 0;
  /// The blocks of a cluster, along x.
  int cluster = 1;
};

/// The counters of Context::arrivals for each multiprocessor.
constexpr int kArrivalsEach = 8;

class Context : public DeviceContext {
public:
  static constexpr RuntimeId kRuntime = {"qrt_cuda"};
  static constexpr bool kTakesHalves = true;

  Context();
  ~Context();

  qrt_status create(const qrt_device_options *options);

  /// Queues a kernel with one parameter; an empty grid queues nothing. Kernels
  /// use the typed `launch` of Kernels/Launch.h.
  qrt_status launch(const void *kernel, const LaunchShape &shape,
                    const void *parameter);
  /// How many blocks of `shape` the whole device holds at once.
  qrt_status countResidentBlocks(const void *kernel, const LaunchShape &shape,
                                 int &count);
  qrt_status refuseGrid();

  int multiprocessors = 0;
  /// The most shared memory that a block may have.
  int sharedLimit = 0;
  cublasLtContext *blas = nullptr;

  /// Whether the kernels of Hopper/ can run. The rest of these are for them.
  bool hasWarpgroups = false;
  void *encodeTensorMap = nullptr;
  /// Counters of i32, which are 0 between kernels.
  DeviceBuffer arrivals;
  /// Optional: tests and benchmarks pick a tiling's index, to try them all.
  int (*chooseTiling)(void *userData, const Tiling *tilings,
                      int count) = nullptr;

private:
  qrt_status checkDevice();
  qrt_status openWarpgroups();
  qrt_status allowSharedMemory(const void *kernel, int bytes);

  /// Whether a kernel may start before the previous one has finished.
  bool overlapsKernels = false;
};

/// Returns a cudaError_t, and clears it from the thread's state, where the
/// runtime's caller would meet it.
int consumeError(int code);

inline bool isAligned(const void *address, uintptr_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

} // namespace qrt::cuda

#endif // QRT_CUDA_CONTEXT_H

//===- Launch.h - Starting kernels, and dividing work -----------*- C++ -*-===//

#ifndef QRT_CUDA_KERNELS_LAUNCH_H
#define QRT_CUDA_KERNELS_LAUNCH_H

#include "CUDA/Context.h"
#include "CUDA/Kernels/Intrinsics.h"

namespace qrt::cuda {

constexpr int kWarpLanes = 32;
constexpr int kLineBytes = 128;
/// The block size of kernels whose threads work alone.
constexpr int kItemThreads = 256;
#define QRT_ITEM_KERNEL QRT_KERNEL(kItemThreads, 3)

template <typename Parameter>
qrt_status launch(Context &context, void (*kernel)(Parameter),
                  const LaunchShape &shape, const Parameter &parameter) {
  return context.launch(kernelHandle(kernel), shape, &parameter);
}

/// A thread for each of `count` items.
inline LaunchShape itemShape(int64_t count) {
  return {{divideCeil(count, kItemThreads), 1, 1}, kItemThreads};
}

/// The thread's item in an itemShape; the last block has some to spare.
QRT_DEVICE int64_t itemIndex() {
  return int64_t(blockIdx.x) * kItemThreads + threadIdx.x;
}

/// How a kernel starts, unless it has constants to fetch first.
QRT_DEVICE void beginKernel() {
  admitNextKernel();
  awaitEarlierKernels();
}

template <typename T>
QRT_DEVICE T lesser(T a, T b) {
  return a < b ? a : b;
}
template <typename T>
QRT_DEVICE T greater(T a, T b) {
  return a > b ? a : b;
}

/// The shared memory of maxOverBlock.
constexpr int kReductionBytes = kWarpLanes * sizeof(uint32_t);

/// Every thread of the block calls this, once in a kernel.
QRT_DEVICE uint32_t maxOverBlock(uint32_t value) {
  auto maxOverWarp = [](uint32_t own) {
    QRT_UNROLLED
    for (int mask = 1; mask < kWarpLanes; mask *= 2)
      own = greater(own, shuffleXor(own, mask));
    return own;
  };
  auto *byWarp = reinterpret_cast<uint32_t *>(sharedMemory());
  unsigned lane = threadIdx.x % kWarpLanes;
  value = maxOverWarp(value);
  if (lane == 0)
    byWarp[threadIdx.x / kWarpLanes] = value;
  syncBlock();
  return maxOverWarp(lane < blockDim.x / kWarpLanes ? byWarp[lane] : 0);
}

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_LAUNCH_H

//===- Tiling.h - Choosing how blocks share a product -----------*- C++ -*-===//

#ifndef QRT_CUDA_HOPPER_TILING_H
#define QRT_CUDA_HOPPER_TILING_H

#include "CUDA/Context.h"

namespace qrt::cuda {

constexpr int kTileAlignment = 1024;
/// The most slots of a ring, and the shared memory of their barriers.
constexpr int kMostSlots = 16;
constexpr int kBarrierBytes = 2 * kMostSlots * sizeof(uint64_t);

/// In place of a number of splits: the blocks take equal runs of the last
/// tiles' steps, wherever tiles end.
constexpr int kStreamed = 0;

struct Tiling {
  /// The part of the result that a block sums at a time.
  int rows, columns;
  /// The blocks that share a tile along K, or kStreamed.
  int splits = 1;
  /// The blocks of a cluster, whose tiles lie one below the other.
  int cluster = 1;
  /// An estimate, from shapes alone.
  int64_t cycles = 0;
};

/// The tilings that can run one product.
class Candidates {
public:
  static constexpr size_t kCapacity = 96;

  void add(const Tiling &tiling) { tilings[count++] = tiling; }

  Tiling choose(const Context &context) const {
    if (context.chooseTiling)
      return tilings[context.chooseTiling(context.userData, tilings, count)];
    return *std::min_element(
        tilings, tilings + count,
        [](const Tiling &a, const Tiling &b) { return a.cycles < b.cycles; });
  }

private:
  Tiling tilings[kCapacity];
  int count = 0;
};

} // namespace qrt::cuda

#endif // QRT_CUDA_HOPPER_TILING_H

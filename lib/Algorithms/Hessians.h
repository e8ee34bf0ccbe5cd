//===- Hessians.h - The Hessian of a layer's squared error ------*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_HESSIANS_H
#define QGRAPH_LIB_ALGORITHMS_HESSIANS_H

#include "Algorithms/WeightMatrix.h"
#include "qgraph/Watch.h"
#include "qrt/qrt.h"

#include <random>

namespace mlir::qgraph {

/// Row-major f32 products on the CPU runtime, which is several times as fast as
/// Eigen built for any x86-64.
class Multiplier {
public:
  explicit Multiplier(int threads);
  Multiplier(const Multiplier &) = delete;
  Multiplier &operator=(const Multiplier &) = delete;
  ~Multiplier();

  /// out[m, n] = lhs[m, k] . rhs[k, n], or rhs[n, k] if it is transposed.
  void multiply(const float *lhs, const float *rhs, float *out, int64_t m,
                int64_t k, int64_t n, bool transposed);
  /// Reports the first product that failed.
  LogicalResult check(Location loc) const;

private:
  qrt_context *context = nullptr;
  qrt_status status;
};

/// Where each window starts along an axis; negative in the padding.
SmallVector<int64_t> findWindowStarts(const Window &window, size_t axis,
                                      int64_t size);

/// A symmetric matrix with blocks along its diagonal, and zeros elsewhere. The
/// last block may be smaller.
struct BlockMatrix {
  BlockMatrix(int64_t size, int64_t blockSize)
      : size(size), blockSize(blockSize), values(size * blockSize) {}

  /// Plus a column of the row's block, this is an index into `values`.
  int64_t getRowOffset(int64_t row) const {
    return (row - row / blockSize) * blockSize;
  }
  /// Only the lower triangle is stored. Both indices must be in one block.
  float at(int64_t a, int64_t b) const {
    return values[getRowOffset(std::max(a, b)) + std::min(a, b)];
  }

  int64_t size, blockSize;
  std::vector<float> values;
};

/// Sums x x^T over the patches x of the input that a weight's rows meet, for
/// each group of a convolution. If that would dwarf the weights, it sums only
/// blocks along the diagonal.
class Hessians {
public:
  /// The layers must read the same channels of one tensor.
  Hessians(ArrayRef<const Layer *> readers, size_t samples,
           Multiplier &multiplier);

  void add(const WatchedTensor &input);
  /// Call this once a group, after all `add`s.
  BlockMatrix take(int64_t group);
  int64_t countPatches() const { return patches; }
  int64_t getBlockSize() const { return blockSize; }

private:
  void addPatch(const WatchedTensor &input, int64_t image, int64_t top,
                int64_t left);
  void put(int64_t tap, const float *channels, float factor);
  void endPatch();
  void flush();

  const Layer &layer;
  Multiplier &multiplier;
  int64_t groupChannels, size, blockSize, batchSize;
  /// How many patches to take from a sample.
  double quota;
  /// [groups, size, batchSize], of which `waiting` are filled.
  std::vector<float> batch;
  int64_t waiting = 0, patches = 0;
  std::vector<BlockMatrix> sums;
  std::minstd_rand random;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_HESSIANS_H

//===- Stopwatch.h - Timing calls on a GPU ----------------------*- C++ -*-===//

#ifndef QRT_TEST_CUDA_STOPWATCH_H
#define QRT_TEST_CUDA_STOPWATCH_H

#include <cublas_v2.h>

#include <functional>
#include <memory>
#include <vector>

namespace qrt::test {

/// Five times the L2 cache of an H100.
constexpr int64_t kRotatedBytes = 256 << 20;

using Memory = std::shared_ptr<void>;

/// Throws a failure's message.
void ok(cudaError_t code);
/// Random bits. As f16, bf16 or f32, `areFloats` makes them finite and small.
std::vector<uint64_t> randomBytes(int64_t bytes, bool areFloats);
Memory allocate(int64_t bytes);
Memory upload(const void *data, int64_t bytes);
/// How many copies of some weights it takes for none to stay in the L2 cache.
inline int copiesOf(int64_t bytes) { return int(kRotatedBytes / bytes) + 1; }

/// call(copy), for each copy of some weights.
struct Work {
  int copies;
  std::function<void(int)> call;
};

class Stopwatch {
public:
  Stopwatch();
  ~Stopwatch();

  /// The microseconds of one call of each. Their graphs are replayed in turn,
  /// so that all meet the same clocks, and the medians count.
  std::vector<double> time(const std::vector<Work> &works);
  /// cuBLAS on f16, with f32 sums.
  Work multiplyHalves(int64_t m, int64_t n, int64_t k, int copies);
  void describeDevice();

  cudaStream_t stream = nullptr;
  /// kRotatedBytes each of random floats, of random bytes, and for any output.
  Memory floats, bytes, outputs;

private:
  /// Adds `calls` of the work to a new graph.
  cudaGraphExec_t capture(const Work &work, int calls);

  cudaEvent_t start = nullptr, stop = nullptr;
  cublasHandle_t blas = nullptr;
  Memory blasWorkspace, weights;
};

} // namespace qrt::test

#endif // QRT_TEST_CUDA_STOPWATCH_H

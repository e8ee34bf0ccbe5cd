//===- Harness.h - One case on both runtimes --------------------*- C++ -*-===//

#ifndef QRT_TEST_CUDA_HARNESS_H
#define QRT_TEST_CUDA_HARNESS_H

#include "Caller.h"
#include "qrt/cuda.h"

#include <deque>
#include <functional>

namespace qrt::test {

/// Requires the success of a call of the CUDA runtime API.
void requireCuda(int code);

/// The other calls that both runtimes have.
struct Calls {
  decltype(&qrt_cpu_packed_rows) packedRows;
  decltype(&qrt_cpu_reconstruct) reconstruct;
  decltype(&qrt_cpu_moe) moe;
  decltype(&qrt_cpu_matmul) matmul;
  decltype(&qrt_cpu_max_pool2d) maxPool;
  decltype(&qrt_cpu_avg_pool2d) averagePool;
  decltype(&qrt_cpu_quantize) quantize;
  decltype(&qrt_cpu_dequantize) dequantize;
  decltype(&qrt_cpu_quantize_rows) quantizeRows;
  decltype(&qrt_cpu_lookup) lookup;
};

/// A context of one runtime, with the tensors and layers of a case.
class Runtime : public Caller, public Calls {
public:
  /// The CPU runtime.
  Runtime();
  /// The CUDA runtime. Each tensor starts `skew` elements into its allocation.
  explicit Runtime(qrt_device_options options, int skew = 0);

  /// A copy in the runtime's memory; null for an absent tensor. The CPU gets
  /// f32 in place of f16 and bf16.
  const qrt_tensor *put(Typed tensor);
  /// The same for a poisoned tensor, which becomes the next of `results`.
  const qrt_tensor *result(qrt_dtype dtype, const Shape &shape);
  qrt_dtype typeFor(qrt_dtype dtype) const;
  /// Waits for `tensor`, and widens it.
  Tensor get(const qrt_tensor *tensor) const;

  std::vector<const qrt_tensor *> results;

private:
  bool isCuda = false;
  int skew = 0;
  void *stream = nullptr;
  std::deque<Tensor> hostTensors;
  std::deque<qrt_tensor> views;
  std::vector<std::shared_ptr<void>> allocations;
};

constexpr qrt_device_options kDefaultOptions = {
    sizeof(kDefaultOptions), 0, nullptr, nullptr, nullptr, 0, 0};

/// Runs `body` on both runtimes and compares their results. The device often
/// gets a random tiling and few multiprocessors, so that small cases reach what
/// large ones would. Sometimes it gets the kernels of other architectures.
void compare(Random &random, double tolerance,
             const std::function<void(Runtime &)> &body);

/// Whether a packed product of so many float rows rounds its weights to f16.
bool roundsWeights(int64_t rows);
/// The size of a sum of K random products with values up to 1.
double typicalSum(const PackedMatrix &matrix);

std::vector<Check> contextChecks();
std::vector<Check> denseChecks();
std::vector<Check> moeChecks();
std::vector<Check> packedChecks();

} // namespace qrt::test

#endif // QRT_TEST_CUDA_HARNESS_H

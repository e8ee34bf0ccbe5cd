//===- Harness.h - One case on both runtimes --------------------*- C++ -*-===//

#ifndef QRT_TEST_CUDA_HARNESS_H
#define QRT_TEST_CUDA_HARNESS_H

#include "PackedReference.h"
#include "qrt/cuda.h"

#include <deque>
#include <functional>
#include <stdexcept>
#include <string>

namespace qrt::test {

/// Ends the current case unless `condition` holds.
void require(bool condition, const std::string &what);
/// Requires the success of a call of the CUDA runtime API.
void requireCuda(int code);

/// A tensor as the CUDA runtime sees it. With f16 or bf16, `bits` holds u16.
struct Typed {
  Typed(const Tensor &bits) : Typed(bits, bits.dtype) {}
  Typed(const Tensor &bits, qrt_dtype dtype) : bits(bits), dtype(dtype) {}
  const Tensor &bits;
  qrt_dtype dtype;
};

/// Values in (-1, 1), as the bits of f16 or bf16.
Tensor randomHalves(Random &random, qrt_dtype dtype, const Shape &shape);
/// The f32 values of f16 or bf16 bits; any other tensor as it is.
Tensor widen(Typed tensor);

/// The calls that both runtimes have.
struct Calls {
  decltype(&qrt_cpu_context_error) error;
  decltype(&qrt_cpu_layer_destroy) destroyLayer;
  decltype(&qrt_cpu_linear_prepare) prepareLinear;
  decltype(&qrt_cpu_linear) linear;
  decltype(&qrt_cpu_conv2d_prepare) prepareConv2d;
  decltype(&qrt_cpu_conv2d) conv2d;
  decltype(&qrt_cpu_packed_prepare) preparePacked;
  decltype(&qrt_cpu_packed_linear) packedLinear;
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
class Runtime : public Calls {
public:
  /// The CPU runtime.
  Runtime();
  /// The CUDA runtime. Each tensor starts `skew` elements into its allocation.
  explicit Runtime(qrt_device_options options, int skew = 0);

  /// Requires QRT_OK.
  void ok(qrt_status status) const;
  /// Requires `expected`, and a message that contains `text`.
  void fails(qrt_status status, qrt_status expected, const char *text) const;

  /// A copy in the runtime's memory; null for an absent tensor. The CPU gets
  /// f32 in place of f16 and bf16.
  const qrt_tensor *put(Typed tensor);
  /// The same for a poisoned tensor, which becomes the next of `results`.
  const qrt_tensor *result(qrt_dtype dtype, const Shape &shape);
  qrt_dtype typeFor(qrt_dtype dtype) const;
  /// Waits for `tensor`, and widens it.
  Tensor get(const qrt_tensor *tensor) const;

  /// Keeps a prepared layer until the end.
  const qrt_layer *keep(qrt_layer *layer);
  const qrt_layer *prepare(const PackedMatrix &matrix);

  qrt_context *context = nullptr;
  std::vector<const qrt_tensor *> results;

private:
  bool isCuda = false;
  int skew = 0;
  void *stream = nullptr;
  ContextPtr owner = {nullptr, nullptr};
  std::vector<LayerPtr> layers;
  std::deque<Tensor> hostTensors;
  std::deque<qrt_tensor> views;
  std::vector<std::shared_ptr<void>> allocations;
};

constexpr qrt_device_options kDefaultOptions = {
    sizeof(kDefaultOptions), 0, nullptr, nullptr, nullptr, 0, 0};

/// With a tolerance of 0 the bits must match, but for the payload of NaN.
void requireClose(const Tensor &actual, const Tensor &expected,
                  double tolerance = 0);

/// Runs `body` on both runtimes and compares their results.
void compare(Random &random, double tolerance,
             const std::function<void(Runtime &)> &body);

struct Check {
  const char *name;
  int seeds;
  void (*run)(Random &);
  /// Too large for a sanitizer.
  bool isLarge = false;
};

std::vector<Check> contextChecks();
std::vector<Check> denseChecks();
std::vector<Check> moeChecks();
std::vector<Check> packedChecks();

} // namespace qrt::test

#endif // QRT_TEST_CUDA_HARNESS_H

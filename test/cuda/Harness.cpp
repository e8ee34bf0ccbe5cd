//===- Harness.cpp - One case on both runtimes ----------------------------===//

#include "Harness.h"
#include "CUDA/Context.h"

#include <cuda_runtime_api.h>

namespace qrt::test {

#define QRT_CALLS_OF(prefix)                                                   \
  Calls {                                                                      \
    prefix##_packed_rows, prefix##_reconstruct, prefix##_moe, prefix##_matmul, \
        prefix##_max_pool2d, prefix##_avg_pool2d, prefix##_quantize,           \
        prefix##_dequantize, prefix##_quantize_rows, prefix##_lookup           \
  }

void requireCuda(int code) {
  require(code == cudaSuccess, cudaGetErrorString(cudaError_t(code)));
}

Runtime::Runtime()
    : Caller(QRT_LAYER_CALLS_OF(qrt_cpu)), Calls(QRT_CALLS_OF(qrt_cpu)) {
  own(qrt_cpu_context_create(nullptr, &context));
}

Runtime::Runtime(qrt_device_options options, int skew)
    : Caller(QRT_LAYER_CALLS_OF(qrt_cuda)), Calls(QRT_CALLS_OF(qrt_cuda)),
      isCuda(true), skew(skew), stream(options.stream) {
  own(qrt_cuda_context_create(&options, &context));
}

qrt_dtype Runtime::typeFor(qrt_dtype dtype) const {
  return !isCuda && isHalf(dtype) ? QRT_F32 : dtype;
}

const qrt_tensor *Runtime::put(Typed tensor) {
  if (tensor.dtype == QRT_NONE)
    return nullptr;
  if (!isCuda)
    return hostTensors.emplace_back(widen(tensor)).abi();
  qrt_tensor &view = views.emplace_back(*tensor.bits.abi());
  view.dtype = tensor.dtype;
  size_t bytes = tensor.bits.size() * bytesOf(tensor.dtype);
  if (bytes == 0)
    return &view;
  size_t offset = skew * bytesOf(tensor.dtype);
  void *memory = nullptr;
  requireCuda(cudaMalloc(&memory, offset + bytes));
  allocations.emplace_back(memory, cudaFree);
  char *data = static_cast<char *>(memory) + offset;
  requireCuda(cudaMemcpyAsync(data, view.data, bytes, cudaMemcpyHostToDevice,
                              cudaStream_t(stream)));
  requireCuda(cudaStreamSynchronize(cudaStream_t(stream)));
  view.data = data;
  return &view;
}

const qrt_tensor *Runtime::result(qrt_dtype dtype, const Shape &shape) {
  double poison = isHalf(dtype) ? 0x7777 : 77;
  return results.emplace_back(
      put({Tensor(storageOf(dtype), shape, poison), dtype}));
}

Tensor Runtime::get(const qrt_tensor *tensor) const {
  Tensor bits(storageOf(tensor->dtype),
              Shape(tensor->shape, tensor->shape + tensor->rank));
  size_t bytes = bits.size() * bytesOf(bits.dtype);
  auto *target = static_cast<char *>(bits.abi()->data);
  if (!isCuda) {
    std::copy_n(static_cast<const char *>(tensor->data), bytes, target);
    return bits;
  }
  if (bytes != 0)
    requireCuda(cudaMemcpyAsync(target, tensor->data, bytes,
                                cudaMemcpyDeviceToHost, cudaStream_t(stream)));
  ok(qrt_cuda_synchronize(context));
  return widen({bits, tensor->dtype});
}

bool roundsWeights(int64_t rows) {
  int major = 0;
  requireCuda(
      cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  return major == 9 || rows > 128;
}

double typicalSum(const PackedMatrix &matrix) {
  Tensor dense = matrix.dense();
  double largest = 0;
  for (int64_t index = 0, size = dense.size(); index < size; ++index)
    largest = std::max(largest, std::abs(dense[index]));
  return largest * std::sqrt(matrix.depth);
}

void compare(Random &random, double tolerance,
             const std::function<void(Runtime &)> &body) {
  Runtime cpu, gpu(kDefaultOptions, random.oneIn(4));
  auto &device = *static_cast<cuda::Context *>(gpu.context);
  if (!random.oneIn(3))
    device.multiprocessors = random.between(1, 7);
  device.hasWarpgroups &= !random.oneIn(4);
  int draw = random.between(0, 1 << 20);
  device.userData = &draw;
  if (!random.oneIn(4))
    device.chooseTiling = [](void *draw, const cuda::Tiling *, int count) {
      return *static_cast<int *>(draw) % count;
    };
  body(cpu);
  body(gpu);
  for (size_t index = 0; index < cpu.results.size(); ++index)
    requireClose(gpu.get(gpu.results[index]), cpu.get(cpu.results[index]),
                 tolerance);
}

} // namespace qrt::test

//===- Harness.cpp - One case on both runtimes ----------------------------===//

#include "Harness.h"

#include <cuda_runtime_api.h>

#include <sstream>

namespace qrt::test {

#define QRT_CALLS_OF(prefix)                                                   \
  Calls {                                                                      \
    prefix##_context_error, prefix##_layer_destroy, prefix##_linear_prepare,   \
        prefix##_linear, prefix##_conv2d_prepare, prefix##_conv2d,             \
        prefix##_packed_prepare, prefix##_packed_linear, prefix##_packed_rows, \
        prefix##_reconstruct, prefix##_moe, prefix##_matmul,                   \
        prefix##_max_pool2d, prefix##_avg_pool2d, prefix##_quantize,           \
        prefix##_dequantize, prefix##_quantize_rows, prefix##_lookup           \
  }

void require(bool condition, const std::string &what) {
  if (!condition)
    throw std::runtime_error(what);
}

void requireCuda(int code) {
  require(code == cudaSuccess, cudaGetErrorString(cudaError_t(code)));
}

static bool isHalf(qrt_dtype dtype) {
  return dtype == QRT_F16 || dtype == QRT_BF16;
}

static qrt_dtype storageOf(qrt_dtype dtype) {
  return isHalf(dtype) ? QRT_U16 : dtype;
}

static size_t bytesOf(const Tensor &tensor) {
  qrt_dtype dtype = tensor.dtype;
  return dtype == QRT_I64                       ? 8
         : dtype == QRT_F32 || dtype == QRT_I32 ? 4
         : dtype == QRT_I8 || dtype == QRT_U8   ? 1
                                                : 2;
}

Tensor randomHalves(Random &random, qrt_dtype dtype, const Shape &shape) {
  Tensor bits(QRT_U16, shape);
  for (int64_t index = 0, size = bits.size(); index < size; ++index) {
    int magnitude = dtype == QRT_F16 ? random.between(0x2c00, 0x3bff)
                                     : random.between(0x3d80, 0x3f7f);
    bits.set(index, random.between(0, 1) << 15 | magnitude);
  }
  return bits;
}

Tensor widen(Typed tensor) {
  if (!isHalf(tensor.dtype))
    return tensor.bits;
  int digits = tensor.dtype == QRT_F16 ? 10 : 7;
  int bias = tensor.dtype == QRT_F16 ? 15 : 127;
  Tensor values(QRT_F32, tensor.bits.shape);
  for (int64_t index = 0, size = values.size(); index < size; ++index) {
    int bits = int(tensor.bits[index]);
    int exponent = (bits & 0x7fff) >> digits, fraction = bits % (1 << digits);
    double magnitude = std::ldexp(fraction + (exponent ? 1 << digits : 0),
                                  std::max(exponent, 1) - bias - digits);
    if (exponent == 2 * bias + 1)
      magnitude = fraction ? NAN : INFINITY;
    values.set(index, bits & 0x8000 ? -magnitude : magnitude);
  }
  return values;
}

Runtime::Runtime() : Calls(QRT_CALLS_OF(qrt_cpu)) {
  qrt_status status = qrt_cpu_context_create(nullptr, &context);
  owner = {context, qrt_cpu_context_destroy};
  ok(status);
}

Runtime::Runtime(qrt_device_options options, int skew)
    : Calls(QRT_CALLS_OF(qrt_cuda)), isCuda(true), skew(skew),
      stream(options.stream) {
  qrt_status status = qrt_cuda_context_create(&options, &context);
  owner = {context, qrt_cuda_context_destroy};
  ok(status);
}

void Runtime::ok(qrt_status status) const {
  require(status == QRT_OK,
          std::string(isCuda ? "CUDA: " : "CPU: ") + error(context));
}

void Runtime::fails(qrt_status status, qrt_status expected,
                    const char *text) const {
  std::string message = error(context);
  require(status == expected && message.find(text) != std::string::npos,
          "expected '" + std::string(text) + "', but got status " +
              std::to_string(status) + " and '" + message + "'");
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
  size_t bytes = tensor.bits.size() * bytesOf(tensor.bits);
  if (bytes == 0)
    return &view;
  size_t offset = skew * bytesOf(tensor.bits);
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
  size_t bytes = bits.size() * bytesOf(bits);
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

const qrt_layer *Runtime::keep(qrt_layer *layer) {
  return layers.emplace_back(layer, destroyLayer).get();
}

const qrt_layer *Runtime::prepare(const PackedMatrix &matrix) {
  qrt_packed_desc desc = {sizeof(desc)};
  qrt_tensor scales = *matrix.scales.abi();
  scales.dtype = matrix.scaleType;
  qrt_layer *layer = nullptr;
  ok(preparePacked(context, &desc, matrix.codes.abi(), matrix.groups.abi(),
                   &scales, matrix.zeroPoints.abi(), matrix.permutation.abi(),
                   &layer));
  return keep(layer);
}

void requireClose(const Tensor &actual, const Tensor &expected,
                  double tolerance) {
  for (int64_t index = 0, size = expected.size(); index < size; ++index) {
    double a = actual[index], e = expected[index];
    if ((std::isnan(a) && std::isnan(e)) ||
        (a == e && std::signbit(a) == std::signbit(e)) ||
        (tolerance > 0 && std::abs(a - e) <= tolerance))
      continue;
    std::ostringstream text;
    text.precision(9);
    text << "element " << index << " of [";
    for (int64_t extent : expected.shape)
      text << ' ' << extent;
    text << " ] is " << a << ", not " << e << " within " << tolerance;
    require(false, text.str());
  }
}

void compare(Random &random, double tolerance,
             const std::function<void(Runtime &)> &body) {
  Runtime cpu, cuda(kDefaultOptions, random.oneIn(4));
  body(cpu);
  body(cuda);
  for (size_t index = 0; index < cpu.results.size(); ++index)
    requireClose(cuda.get(cuda.results[index]), cpu.get(cpu.results[index]),
                 tolerance);
}

} // namespace qrt::test

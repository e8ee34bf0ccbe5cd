//===- Bench.cpp - Times the CUDA runtime beside cuBLAS in f16 ------------===//
//
// usage: qrt-cuda-bench [packed | widths | moe | w8a8]
//
// A time is that of one whole call, from the median replay of a CUDA graph of
// several. Products with few rows rotate through copies of their weights, so
// that none is still in the L2 cache. All data is random.
//
//===----------------------------------------------------------------------===//

#include "qrt/cuda.h"

#include <cublas_v2.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <memory>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

/// Five times the L2 cache of an H100.
constexpr int64_t kRotatedBytes = 256 << 20;
constexpr qrt_encoding kByte = {QRT_I8, 0.05f, 0, -128, 127};

using Memory = std::shared_ptr<void>;
using Layer = std::shared_ptr<qrt_layer>;

void ok(cudaError_t code) {
  if (code != cudaSuccess)
    throw std::runtime_error(cudaGetErrorString(code));
}

void ok(cublasStatus_t code) {
  if (code != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(cublasGetStatusString(code));
}

/// Random bits. As f16, bf16 or f32, `areFloats` makes them finite and small.
std::vector<uint64_t> randomBytes(int64_t bytes, bool areFloats) {
  constexpr uint64_t kEach = 0x0001000100010001;
  static std::mt19937_64 engine;
  std::vector<uint64_t> words(bytes / 8 + 1);
  for (uint64_t &word : words)
    word = areFloats ? (engine() & 0x8fff * kEach) | 0x2000 * kEach : engine();
  return words;
}

Memory allocate(int64_t bytes) {
  void *memory = nullptr;
  ok(cudaMalloc(&memory, bytes));
  return {memory, cudaFree};
}

Memory randomMemory(int64_t bytes, bool areFloats) {
  Memory memory = allocate(bytes);
  ok(cudaMemcpy(memory.get(), randomBytes(bytes, areFloats).data(), bytes,
                cudaMemcpyHostToDevice));
  return memory;
}

int copiesOf(int64_t bytes) { return int(kRotatedBytes / bytes) + 1; }

/// Each amount of work over its time in microseconds is a rate in `unit`.
void printRow(const char *name, const std::vector<int64_t> &shape,
              const char *unit, double ours, double ourWork, double theirs,
              double theirWork) {
  std::printf("%-22s %4d x %5d x %5d %7.1f us %5.0f %s | f16 %7.1f us %5.0f %s "
              "| %.2fx\n",
              name, int(shape[0]), int(shape[1]), int(shape[2]), ours,
              ourWork / ours, unit, theirs, theirWork / theirs, unit,
              theirs / ours);
}

struct Format {
  const char *name;
  /// Each takes an equal share of the groups.
  std::vector<int> widths;
  int groupSize;
  /// Zero points and a permutation.
  bool isReordered;
  qrt_dtype input;
};

class Bench {
public:
  Bench() {
    constexpr int64_t kBlasWorkspaceBytes = 32 << 20;
    ::ok(cudaStreamCreate(&stream));
    ::ok(cudaEventCreate(&start));
    ::ok(cudaEventCreate(&stop));
    ::ok(cublasCreate(&blas));
    ::ok(cublasSetStream(blas, stream));
    blasWorkspace = allocate(kBlasWorkspaceBytes);
    ::ok(cublasSetWorkspace(blas, blasWorkspace.get(), kBlasWorkspaceBytes));
    qrt_device_options options = {sizeof(options), 0, nullptr, stream,
                                  nullptr,         0, 0};
    ok(qrt_cuda_context_create(&options, &context));
  }
  ~Bench() {
    qrt_cuda_context_destroy(context);
    cublasDestroy(blas);
    cudaEventDestroy(start);
    cudaEventDestroy(stop);
    cudaStreamDestroy(stream);
  }

  void describeDevice();
  void timePacked(const Format &format, int64_t n, int64_t k,
                  const std::vector<int> &rowCounts);
  void timeMoe(const Format &format, int64_t n, int64_t k);
  void timeW8A8(int64_t m, int64_t n, int64_t k);

private:
  void ok(qrt_status status) const {
    if (status != QRT_OK)
      throw std::runtime_error(qrt_cuda_context_error(context));
  }
  /// The microseconds of call(copy).
  double time(int copies, const std::function<void(int)> &call);
  double timeHalves(int64_t m, int64_t n, int64_t k, int copies);
  std::vector<Layer> preparePacked(const Format &format, int64_t n, int64_t k,
                                   int64_t &bytes);

  cudaStream_t stream = nullptr;
  cudaEvent_t start = nullptr, stop = nullptr;
  cublasHandle_t blas = nullptr;
  qrt_context *context = nullptr;
  Memory blasWorkspace;
  /// Random f16 for operands, and room for any output.
  Memory halves = randomMemory(3 * kRotatedBytes, true);
  Memory inputs = randomMemory(kRotatedBytes, true);
  Memory outputs = allocate(kRotatedBytes);
};

double Bench::time(int copies, const std::function<void(int)> &call) {
  constexpr int kFewestCalls = 8, kReplays = 15;
  int calls = (kFewestCalls + copies - 1) / copies * copies;
  call(0);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  ::ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int index = 0; index < calls; ++index)
    call(index % copies);
  ::ok(cudaStreamEndCapture(stream, &graph));
  ::ok(cudaGraphInstantiate(&instance, graph, 0));
  std::vector<float> milliseconds(kReplays);
  for (float &elapsed : milliseconds) {
    // The untimed replay keeps the device busy while the timed one is queued.
    ::ok(cudaGraphLaunch(instance, stream));
    ::ok(cudaEventRecord(start, stream));
    ::ok(cudaGraphLaunch(instance, stream));
    ::ok(cudaEventRecord(stop, stream));
    ::ok(cudaEventSynchronize(stop));
    ::ok(cudaEventElapsedTime(&elapsed, start, stop));
  }
  ::ok(cudaGraphExecDestroy(instance));
  ::ok(cudaGraphDestroy(graph));
  std::sort(milliseconds.begin(), milliseconds.end());
  return milliseconds[kReplays / 2] * 1e3 / calls;
}

double Bench::timeHalves(int64_t m, int64_t n, int64_t k, int copies) {
  const float one = 1, zero = 0;
  return time(copies, [&](int copy) {
    ::ok(cublasGemmEx(
        blas, CUBLAS_OP_T, CUBLAS_OP_N, int(n), int(m), int(k), &one,
        static_cast<uint16_t *>(halves.get()) + copy * n * k, CUDA_R_16F,
        int(k), inputs.get(), CUDA_R_16F, int(k), &zero, outputs.get(),
        CUDA_R_16F, int(n), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  });
}

void Bench::describeDevice() {
  cudaDeviceProp device;
  ::ok(cudaGetDeviceProperties(&device, 0));
  double copy = time(1, [&](int) {
    ::ok(cudaMemcpyAsync(outputs.get(), halves.get(), kRotatedBytes,
                         cudaMemcpyDeviceToDevice, stream));
  });
  std::printf("%s, CUDA %d, %d MiB of L2; a copy moves %.0f GB/s\n",
              device.name, CUDART_VERSION, device.l2CacheSize >> 20,
              2e-3 * kRotatedBytes / copy);
}

std::vector<Layer> Bench::preparePacked(const Format &format, int64_t n,
                                        int64_t k, int64_t &bytes) {
  int64_t count = k / format.groupSize, rowBytes = 0;
  std::vector<int32_t> table, order(k);
  for (int64_t group = 0; group < count; ++group) {
    int bits = format.widths[group * format.widths.size() / count];
    table.insert(table.end(), {bits, format.groupSize});
    rowBytes += bits * format.groupSize / 8;
  }
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937());
  auto codeBits = randomBytes(n * rowBytes, false);
  auto scaleBits = randomBytes(n * count * 2, true);
  qrt_tensor codes = {codeBits.data(), QRT_U8, 2, {n, rowBytes}};
  qrt_tensor groups = {table.data(), QRT_I32, 2, {count, 2}};
  qrt_tensor scales = {scaleBits.data(), QRT_F16, 2, {n, count}};
  qrt_tensor zeroPoints = {codeBits.data(), QRT_U8, 2, {n, count}};
  qrt_tensor permutation = {order.data(), QRT_I32, 1, {k}};
  qrt_packed_desc desc = {sizeof(desc)};

  bytes = n * (rowBytes + count * (2 + format.isReordered));
  std::vector<Layer> layers(copiesOf(bytes));
  for (Layer &owner : layers) {
    qrt_layer *layer = nullptr;
    ok(qrt_cuda_packed_prepare(context, &desc, &codes, &groups, &scales,
                               format.isReordered ? &zeroPoints : nullptr,
                               format.isReordered ? &permutation : nullptr,
                               &layer));
    owner = {layer, qrt_cuda_layer_destroy};
  }
  return layers;
}

void Bench::timePacked(const Format &format, int64_t n, int64_t k,
                       const std::vector<int> &rowCounts) {
  int64_t bytes = 0;
  std::vector<Layer> layers = preparePacked(format, n, k, bytes);
  qrt_encoding encoding = {format.input, 0, 0, 0, 0};
  qrt_linear_desc desc = {
      sizeof(desc), encoding, 0, {{}, -INFINITY, INFINITY, encoding}, 0};
  for (int m : rowCounts) {
    qrt_tensor input = {inputs.get(), format.input, 2, {m, k}};
    qrt_tensor output = {outputs.get(), format.input, 2, {m, n}};
    double ours = time(int(layers.size()), [&](int copy) {
      ok(qrt_cuda_packed_linear(context, layers[copy].get(), &desc, &input,
                                nullptr, nullptr, nullptr, &output));
    });
    double theirs = timeHalves(m, n, k, copiesOf(2 * n * k));
    printRow(format.name, {m, n, k}, "GB/s", ours, 1e-3 * bytes, theirs,
             2e-3 * n * k);
  }
}

/// Rows are dealt evenly to the experts. cuBLAS runs each chosen one in turn.
void Bench::timeMoe(const Format &format, int64_t n, int64_t k) {
  constexpr int kExperts = 8;
  int64_t bytes = 0;
  std::vector<Layer> layers = preparePacked(format, n, k, bytes);
  std::vector<const qrt_layer *> experts(kExperts);
  qrt_linear_desc desc = {sizeof(desc),
                          {format.input, 0, 0, 0, 0},
                          0,
                          {{}, -INFINITY, INFINITY, {QRT_F32, 0, 0, 0, 0}},
                          0};
  for (int m : {2, 32, 1024}) {
    std::vector<int64_t> values(m);
    for (int row = 0; row < m; ++row)
      values[row] = row % kExperts;
    Memory memory = allocate(m * sizeof(int64_t));
    ::ok(cudaMemcpy(memory.get(), values.data(), m * sizeof(int64_t),
                    cudaMemcpyHostToDevice));
    qrt_tensor choices = {memory.get(), QRT_I64, 1, {m}};
    qrt_tensor input = {inputs.get(), format.input, 2, {m, k}};
    qrt_tensor output = {outputs.get(), QRT_F32, 2, {m, n}};
    int chosen = std::min(m, kExperts);
    double ours = time(int(layers.size()), [&](int copy) {
      for (int index = 0; index < kExperts; ++index)
        experts[index] = layers[(copy * chosen + index) % layers.size()].get();
      ok(qrt_cuda_moe(context, experts.data(), kExperts, &desc, &input, nullptr,
                      &choices, &output));
    });
    double theirs = chosen * timeHalves(m / chosen, n, k, copiesOf(2 * n * k));
    printRow(format.name, {m, n, k}, "GB/s", ours, 1e-3 * chosen * bytes,
             theirs, 2e-3 * chosen * n * k);
  }
}

void Bench::timeW8A8(int64_t m, int64_t n, int64_t k) {
  auto weightBits = randomBytes(n * k, false);
  std::vector<float> scaleValues(n, 2e-4f), rowValues(m, 0.05f);
  qrt_tensor weight = {weightBits.data(), QRT_I8, 2, {n, k}};
  qrt_tensor scales = {scaleValues.data(), QRT_F32, 1, {n}};
  Memory codes = randomMemory(m * k, false), rowMemory = allocate(m * 4);
  ::ok(cudaMemcpy(rowMemory.get(), rowValues.data(), m * 4,
                  cudaMemcpyHostToDevice));
  qrt_tensor input = {codes.get(), QRT_I8, 2, {m, k}};
  qrt_tensor rowScales = {rowMemory.get(), QRT_F32, 1, {m}};
  for (bool isDynamic : {false, true}) {
    qrt_encoding result = kByte;
    result.dtype = isDynamic ? QRT_F32 : QRT_I8;
    qrt_linear_desc desc = {
        sizeof(desc), kByte, isDynamic, {{}, -INFINITY, INFINITY, result}, 0};
    qrt_layer *layer = nullptr;
    ok(qrt_cuda_linear_prepare(context, &desc, &weight, &scales, &scales,
                               &layer));
    Layer owner(layer, qrt_cuda_layer_destroy);
    qrt_tensor output = {outputs.get(), result.dtype, 2, {m, n}};
    double ours = time(1, [&](int) {
      ok(qrt_cuda_linear(context, layer, &input,
                         isDynamic ? &rowScales : nullptr, nullptr, &output));
    });
    double theirs = timeHalves(m, n, k, 1), operations = 2e-6 * m * n * k;
    printRow(isDynamic ? "W8A8 row scales to f32" : "W8A8 static to i8",
             {m, n, k}, "TOPS", ours, operations, theirs, operations);
  }
}

void run(const std::string &only) {
  auto wants = [&](const char *name) { return only.empty() || only == name; };
  Bench bench;
  bench.describeDevice();
  std::puts("Shapes are rows x N x K. GB/s counts only the weights.");
  if (wants("packed")) {
    Format format = {"4-bit g128 f16", {4}, 128, false, QRT_F16};
    bench.timePacked(format, 28672, 8192, {1, 8, 16, 32, 64, 128, 256, 2048});
    bench.timePacked(format, 8192, 28672, {1, 16});
    bench.timePacked(format, 14336, 4096, {1, 16});
    bench.timePacked(format, 4096, 4096, {1, 16});
  }
  if (wants("widths"))
    for (const Format &format : std::vector<Format>{
             {"4-bit g128 f32", {4}, 128, false, QRT_F32},
             {"4-bit g128 reordered", {4}, 128, true, QRT_F16},
             {"4-bit g32 f16", {4}, 32, false, QRT_F16},
             {"8-bit g128 f16", {8}, 128, false, QRT_F16},
             {"3-bit g128 f16", {3}, 128, false, QRT_F16},
             {"2-bit g64 f16", {2}, 64, false, QRT_F16},
             {"6,5,4,3-bit reordered", {6, 5, 4, 3}, 128, true, QRT_F16}})
      bench.timePacked(format, 28672, 8192, {1, 16});
  if (wants("moe"))
    bench.timeMoe({"8 experts, 4-bit g128", {4}, 128, false, QRT_F16}, 14336,
                  4096);
  if (wants("w8a8")) {
    bench.timeW8A8(4096, 4096, 4096);
    bench.timeW8A8(8192, 8192, 8192);
  }
}

} // namespace

int main(int argc, char **argv) {
  try {
    run(argc > 1 ? argv[1] : "");
  } catch (const std::runtime_error &error) {
    std::fprintf(stderr, "qrt-cuda-bench: error: %s\n", error.what());
    return 1;
  }
}

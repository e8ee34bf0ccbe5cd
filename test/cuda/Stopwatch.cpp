//===- Stopwatch.cpp - Timing calls on a GPU ------------------------------===//

#include "Stopwatch.h"

#include <algorithm>
#include <cstdio>
#include <random>
#include <stdexcept>

namespace qrt::test {

void ok(cudaError_t code) {
  if (code != cudaSuccess)
    throw std::runtime_error(cudaGetErrorString(code));
}

static void ok(cublasStatus_t code) {
  if (code != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(cublasGetStatusString(code));
}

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

Memory upload(const void *data, int64_t bytes) {
  Memory memory = allocate(bytes);
  ok(cudaMemcpy(memory.get(), data, bytes, cudaMemcpyHostToDevice));
  return memory;
}

Stopwatch::Stopwatch() {
  constexpr int64_t kBlasWorkspaceBytes = 32 << 20;
  constexpr int kWeightParts = 3;
  ok(cudaStreamCreate(&stream));
  ok(cudaEventCreate(&start));
  ok(cudaEventCreate(&stop));
  ok(cublasCreate(&blas));
  ok(cublasSetStream(blas, stream));
  blasWorkspace = allocate(kBlasWorkspaceBytes);
  ok(cublasSetWorkspace(blas, blasWorkspace.get(), kBlasWorkspaceBytes));
  floats = upload(randomBytes(kRotatedBytes, true).data(), kRotatedBytes);
  bytes = upload(randomBytes(kRotatedBytes, false).data(), kRotatedBytes);
  outputs = allocate(kRotatedBytes);
  weights = allocate(kWeightParts * kRotatedBytes);
  for (int part = 0; part < kWeightParts; ++part)
    ok(cudaMemcpy(static_cast<char *>(weights.get()) + part * kRotatedBytes,
                  floats.get(), kRotatedBytes, cudaMemcpyDeviceToDevice));
}

Stopwatch::~Stopwatch() {
  cublasDestroy(blas);
  cudaEventDestroy(start);
  cudaEventDestroy(stop);
  cudaStreamDestroy(stream);
}

cudaGraphExec_t Stopwatch::capture(const Work &work, int calls) {
  work.call(0);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int index = 0; index < calls; ++index)
    work.call(index % work.copies);
  ok(cudaStreamEndCapture(stream, &graph));
  ok(cudaGraphInstantiate(&instance, graph, 0));
  ok(cudaGraphDestroy(graph));
  return instance;
}

std::vector<double> Stopwatch::time(const std::vector<Work> &works) {
  constexpr int kFewestCalls = 8, kFewestRounds = 3, kMostRounds = 15;
  constexpr double kEnoughMilliseconds = 50;
  std::vector<int> calls;
  std::vector<cudaGraphExec_t> graphs;
  for (const Work &work : works) {
    calls.push_back((kFewestCalls + work.copies - 1) / work.copies *
                    work.copies);
    graphs.push_back(capture(work, calls.back()));
  }
  std::vector<std::vector<float>> times(works.size());
  double total = 0;
  for (int round = 0; round < kFewestRounds ||
                      (round < kMostRounds && total < kEnoughMilliseconds);
       ++round)
    for (size_t index = 0; index < works.size(); ++index) {
      // The untimed replay keeps the device busy while the timed one is queued.
      ok(cudaGraphLaunch(graphs[index], stream));
      ok(cudaEventRecord(start, stream));
      ok(cudaGraphLaunch(graphs[index], stream));
      ok(cudaEventRecord(stop, stream));
      ok(cudaEventSynchronize(stop));
      ok(cudaEventElapsedTime(&times[index].emplace_back(), start, stop));
      total += times[index].back();
    }
  std::vector<double> medians;
  for (size_t index = 0; index < works.size(); ++index) {
    ok(cudaGraphExecDestroy(graphs[index]));
    std::vector<float> &own = times[index];
    std::sort(own.begin(), own.end());
    medians.push_back(own[own.size() / 2] * 1e3 / calls[index]);
  }
  return medians;
}

Work Stopwatch::multiplyHalves(int64_t m, int64_t n, int64_t k, int copies) {
  return {copies, [this, m, n, k](int copy) {
            const float one = 1, zero = 0;
            ok(cublasGemmEx(
                blas, CUBLAS_OP_T, CUBLAS_OP_N, int(n), int(m), int(k), &one,
                static_cast<uint16_t *>(weights.get()) + copy * n * k,
                CUDA_R_16F, int(k), floats.get(), CUDA_R_16F, int(k), &zero,
                outputs.get(), CUDA_R_16F, int(n), CUBLAS_COMPUTE_32F,
                CUBLAS_GEMM_DEFAULT));
          }};
}

void Stopwatch::describeDevice() {
  cudaDeviceProp device;
  ok(cudaGetDeviceProperties(&device, 0));
  double copy =
      time({{1, [&](int) {
               ok(cudaMemcpyAsync(outputs.get(), weights.get(), kRotatedBytes,
                                  cudaMemcpyDeviceToDevice, stream));
             }}})[0];
  std::printf("%s, CUDA %d, %d MiB of L2; a copy moves %.0f GB/s\n",
              device.name, CUDART_VERSION, device.l2CacheSize >> 20,
              2e-3 * kRotatedBytes / copy);
}

} // namespace qrt::test

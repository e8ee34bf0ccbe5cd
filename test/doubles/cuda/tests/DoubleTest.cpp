//===- DoubleTest.cpp - Faulty host code fails against the double ---------===//

#include "Fixture.h"

#include <cublasLt.h>

using namespace qrt::emulator;

using Double = Fixture;
using Values = std::vector<int32_t>;

static constexpr char kPoisoned[] = "AddressSanitizer: use-after-poison";

QRT_KERNEL(1, 1) increment(int32_t *value) { ++*value; }

TEST_F(Double, MemoriesAreApart) {
  install({{90, 90}});
  Array<int32_t> array(Values{1});
  int32_t host[2] = {};
  EXPECT_DEATH(*static_cast<volatile int32_t *>(array.data) = 0, kPoisoned);
  EXPECT_DEATH(cudaMemcpyAsync(host, array.data, 4, cudaMemcpyHostToDevice),
               "not in one allocation");
  EXPECT_DEATH(cudaMemcpyAsync(array.data, host, 8, cudaMemcpyHostToDevice),
               "not in one allocation");
  EXPECT_DEATH(cudaFree(host), "not a live allocation");
  EXPECT_DEATH(
      {
        cudaSetDevice(1);
        start(increment, {}, array.data);
        cudaDeviceSynchronize();
      },
      kPoisoned);
  EXPECT_DEATH(std::exit(0), "1 allocations or handles leaked");
}

TEST_F(Double, WorkWaitsInItsStream) {
  for (unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
    Array<int32_t> array(Values{1});
    cudaStream_t stream = nullptr;
    cudaStreamCreateWithFlags(&stream, flags);
    start(increment, {1, 0, false, stream}, array.data);
    EXPECT_EQ(array.read(), Values{flags == cudaStreamDefault ? 2 : 1});
    cudaStreamSynchronize(stream);
    EXPECT_EQ(array.read(), Values{2});
    cudaStreamDestroy(stream);
  }
}

TEST_F(Double, LaunchLimits) {
  install({{89, 90}});
  Array<int32_t> array(Values{0});
  auto attempt = [&](Placement placement) {
    return start(increment, placement, array.data);
  };
  EXPECT_EQ(attempt({1025}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  for (dim3 blocks : {dim3(0), dim3(1, 65536)})
    EXPECT_EQ(attempt({1, 0, false, nullptr, blocks}),
              cudaErrorInvalidConfiguration);
  EXPECT_DEATH(attempt({1, 0, true}), "compute capability 9.0");

  auto allow = [](int bytes) {
    return cudaFuncSetAttribute(qrt::cuda::kernelHandle(increment),
                                cudaFuncAttributeMaxDynamicSharedMemorySize,
                                bytes);
  };
  EXPECT_EQ(attempt({1, 49 << 10}), cudaErrorInvalidValue);
  EXPECT_EQ(allow(100 << 10), cudaErrorInvalidValue);
  EXPECT_EQ(allow(99 << 10), cudaSuccess);
  EXPECT_EQ(attempt({1, 99 << 10}), cudaSuccess);
  EXPECT_EQ(array.read(), Values{1});

  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamDefault);
  cudaSetDevice(1);
  EXPECT_EQ(attempt({1, 49 << 10}), cudaErrorInvalidValue);
  EXPECT_EQ(attempt({1, 0, false, stream}), cudaErrorInvalidResourceHandle);
  cudaStreamDestroy(stream);
}

TEST_F(Double, CaptureRules) {
  Array<int32_t> array(Values{0});
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamDefault);
  cudaGraph_t graph = nullptr;
  auto expectRefused = [&](cudaError_t code, auto call) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    EXPECT_EQ(call(), code);
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph),
              cudaErrorStreamCaptureInvalidated);
  };
  void *memory = nullptr;
  cudaError_t unsupported = cudaErrorStreamCaptureUnsupported;
  expectRefused(unsupported, [&] { return cudaMalloc(&memory, 1); });
  expectRefused(unsupported, [&] { return cudaFree(array.data); });
  expectRefused(unsupported, [&] { return cudaStreamSynchronize(stream); });
  expectRefused(cudaErrorStreamCaptureImplicit,
                [&] { return start(increment, {}, array.data); });
  EXPECT_EQ(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal),
            unsupported);

  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  start(increment, {1, 0, false, stream}, array.data);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphExec_t instance = nullptr;
  cudaGraphInstantiate(&instance, graph);
  cudaGraphDestroy(graph);
  for (int32_t count : {0, 1, 2}) {
    EXPECT_EQ(array.read(), Values{count});
    cudaGraphLaunch(instance, stream);
  }
  cudaGraphExecDestroy(instance);
  cudaStreamDestroy(stream);
}

TEST_F(Double, LoadedKernelsAreRecorded) {
  cudaLibrary_t library = nullptr;
  auto load = [&](const char *ptx) {
    return cudaLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr,
                               nullptr, 0);
  };
  EXPECT_EQ(load("text"), cudaErrorInvalidPtx);
  ASSERT_EQ(load(".version 8.0\n.visible .entry relu() { ret; }"), cudaSuccess);
  cudaKernel_t kernel = nullptr;
  EXPECT_EQ(cudaLibraryGetKernel(&kernel, library, "rel"),
            cudaErrorSymbolNotFound);
  ASSERT_EQ(cudaLibraryGetKernel(&kernel, library, "relu"), cudaSuccess);
  EXPECT_EQ(cudaLaunchKernel(kernel, 7, 32, nullptr, 0, nullptr), cudaSuccess);
  cudaDeviceSynchronize();
  ASSERT_EQ(loadedLaunches().size(), 1u);
  EXPECT_EQ(loadedLaunches()[0].name, "relu");
  EXPECT_EQ(loadedLaunches()[0].blocks.x, 7u);
  cudaLibraryUnload(library);
  EXPECT_EQ(cudaLaunchKernel(kernel, 7, 32, nullptr, 0, nullptr),
            cudaErrorInvalidDeviceFunction);
}

namespace {
/// An int8 product that the library takes, until a test changes it.
struct BlasCall {
  int size = 4, leading = 4, offset = 0, workspaceOffset = 0, device = 0;
  int32_t transposeA = CUBLAS_OP_T;
  uint32_t alignment = 256;
};
} // namespace

static cublasStatus_t multiply(void (*change)(BlasCall &)) {
  BlasCall call;
  change(call);
  Array<int8_t> bytes(std::vector<int8_t>(32, -3)), workspace(512);
  Array<int32_t> sums(16);
  cublasLtHandle_t handle = nullptr;
  cublasLtCreate(&handle);
  cudaSetDevice(call.device);
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32I, CUDA_R_32I);
  cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSA,
                                 &call.transposeA, sizeof(int32_t));
  cublasLtMatrixLayoutOpaque_t in, out;
  cublasLtMatrixLayoutInit(&in, CUDA_R_8I, call.size, call.size, call.leading);
  cublasLtMatrixLayoutInit(&out, CUDA_R_32I, call.size, call.size, 4);
  cublasLtMatmulPreferenceOpaque_t preference;
  cublasLtMatmulPreferenceInit(&preference);
  cublasLtMatmulPreferenceSetAttribute(
      &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &call.alignment,
      sizeof(uint32_t));
  cublasLtMatmulHeuristicResult_t choice;
  int32_t found = 0, one = 1, zero = 0;
  cublasStatus_t status =
      cublasLtMatmulAlgoGetHeuristic(handle, &operation, &in, &in, &out, &out,
                                     &preference, 1, &choice, &found);
  if (!status)
    status = cublasLtMatmul(
        handle, &operation, &one, bytes.data + call.offset, &in, bytes.data,
        &in, &zero, sums.data, &out, sums.data, &out, &choice.algo,
        workspace.data + call.workspaceOffset, 256, nullptr);
  EXPECT_EQ(sums.read(), Values(16, status ? -1 : 36));
  cublasLtDestroy(handle);
  return status;
}

TEST_F(Double, BlasRules) {
  install({{90, 90}});
  using Change = void (*)(BlasCall &);
  const std::pair<Change, cublasStatus_t> cases[] = {
      {[](BlasCall &) {}, CUBLAS_STATUS_SUCCESS},
      {[](BlasCall &c) { c.offset = c.alignment = 4; }, CUBLAS_STATUS_SUCCESS},
      {[](BlasCall &c) { c.offset = c.alignment = 2; },
       CUBLAS_STATUS_NOT_SUPPORTED},
      {[](BlasCall &c) { c.offset = 16; }, CUBLAS_STATUS_NOT_SUPPORTED},
      {[](BlasCall &c) { c.size = 3; }, CUBLAS_STATUS_NOT_SUPPORTED},
      {[](BlasCall &c) { c.leading = 6; }, CUBLAS_STATUS_NOT_SUPPORTED},
      {[](BlasCall &c) { c.transposeA = CUBLAS_OP_N; },
       CUBLAS_STATUS_NOT_SUPPORTED},
      {[](BlasCall &c) { c.leading = 0; }, CUBLAS_STATUS_INVALID_VALUE},
      {[](BlasCall &c) { c.workspaceOffset = 16; },
       CUBLAS_STATUS_INVALID_VALUE}};
  for (const auto &entry : cases)
    EXPECT_EQ(multiply(entry.first), entry.second) << &entry - cases;
  EXPECT_DEATH(multiply([](BlasCall &c) { c.leading = 12; }),
               "outside the device's memory");
  EXPECT_DEATH(multiply([](BlasCall &c) { c.device = 1; }),
               "handle of device 0 is used on device 1");
}

//===- Main.cpp - Checks the CUDA runtime against the CPU's ---------------===//
//
// usage: qrt-cuda-check [--quick | --without-device] [CHECK]
//
// --quick runs a sixth of the seeds and no large case. The exit status is 77 if
// there is no GPU.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <cuda_runtime_api.h>

#include <cstdio>

using namespace qrt::test;

/// Without a driver or a device, calls fail with CUDA's message.
static bool checkWithoutDevice() {
  int count = 0;
  cudaError_t code = cudaGetDeviceCount(&count);
  std::string reason =
      cudaGetErrorString(code) + (" (error " + std::to_string(code) + ")");
  qrt_context *context = nullptr;
  bool passed = qrt_cuda_context_create(nullptr, &context) == QRT_DEVICE_ERROR;
  qrt_layer *layer = nullptr;
  passed &= qrt_cuda_synchronize(context) == QRT_DEVICE_ERROR;
  passed &= qrt_cuda_linear_prepare(context, nullptr, nullptr, nullptr, nullptr,
                                    &layer) == QRT_DEVICE_ERROR;
  passed &= qrt_cuda_synchronize(nullptr) == QRT_INVALID_ARGUMENT;
  std::string message = qrt_cuda_context_error(context);
  passed &= message == "context: cannot find a CUDA device: " + reason;
  qrt_cuda_context_destroy(context);
  std::printf("%s without a device: %s\n", passed ? "ok  " : "FAIL",
              message.c_str());
  return passed;
}

static bool hasDevice() {
  int count = 0, major = 0;
  cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaSuccess)
    code = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  if (major < 8)
    std::printf("SKIPPED: %s\n",
                code ? cudaGetErrorString(code) : "the GPU is too old");
  return major >= 8;
}

int main(int argc, char **argv) {
  if (argc == 2 && argv[1] == std::string("--without-device"))
    return !checkWithoutDevice();
  if (!hasDevice())
    return kSkipped;

  std::vector<Check> all;
  for (const auto &checks :
       {denseChecks(), packedChecks(), moeChecks(), contextChecks()})
    all.insert(all.end(), checks.begin(), checks.end());
  return !runChecks(all, {argv + 1, argv + argc});
}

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

static constexpr int kSkipped = 77;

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

static bool runCheck(const Check &check, int seeds) {
  constexpr int kMostReports = 3;
  int failures = 0;
  for (int seed = 0; seed < seeds && failures < kMostReports; ++seed) {
    Random random(seed);
    try {
      check.run(random);
    } catch (const std::runtime_error &error) {
      std::printf("FAIL %s, seed %d: %s\n", check.name, seed, error.what());
      ++failures;
    }
  }
  if (failures == 0)
    std::printf("ok   %s (%d)\n", check.name, seeds);
  std::fflush(stdout);
  return failures == 0;
}

int main(int argc, char **argv) {
  bool isQuick = false;
  std::string only;
  for (std::string argument : std::vector(argv + 1, argv + argc)) {
    if (argument == "--without-device")
      return !checkWithoutDevice();
    if (argument == "--quick")
      isQuick = true;
    else
      only = argument;
  }
  if (!hasDevice())
    return kSkipped;

  int ran = 0, failed = 0;
  for (const auto &checks :
       {denseChecks(), packedChecks(), moeChecks(), contextChecks()})
    for (const Check &check : checks) {
      if ((isQuick && check.isLarge) || (!only.empty() && only != check.name))
        continue;
      ++ran;
      failed += !runCheck(check, isQuick ? (check.seeds + 5) / 6 : check.seeds);
    }
  std::printf("%d of %d checks passed\n", ran - failed, ran);
  return ran == 0 || failed != 0;
}

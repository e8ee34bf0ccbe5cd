//===- Context.cpp - The CUDA runtime's context ---------------------------===//

#include "CUDA/Context.h"
#include "CUDA/Blas.h"
#include "CUDA/Hopper/TensorMap.h"
#include "CUDA/Kernels/Convert.h"

#include <cuda_runtime_api.h>

using namespace qrt;
using namespace qrt::cuda;

/// mma.m16n8k16 and cp.async need compute capability 8.0.
static constexpr int kOldestMajor = 8;
/// The first PTX target with griddepcontrol.
static constexpr int kOverlapTarget = 90;
/// A kernel must ask for more shared memory than this, which includes what it
/// declares statically.
static constexpr int kDefaultSharedLimit = 48 << 10;

int cuda::consumeError(int code) {
  if (code != cudaSuccess)
    cudaGetLastError();
  return code;
}

static int copy(void *target, const void *source, size_t bytes,
                cudaMemcpyKind kind, void *stream) {
  return consumeError(
      cudaMemcpyAsync(target, source, bytes, kind, cudaStream_t(stream)));
}

static int isCapturing(void *stream, bool &result) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  int code = consumeError(cudaStreamIsCapturing(cudaStream_t(stream), &status));
  result = status != cudaStreamCaptureStatusNone;
  return code;
}

static constexpr DeviceApi kCudaApi = {
    [](int32_t &device) { return consumeError(cudaGetDevice(&device)); },
    [](int32_t device) { return consumeError(cudaSetDevice(device)); },
    [](void *&memory, size_t bytes) {
      return consumeError(cudaMalloc(&memory, bytes));
    },
    [](void *memory) { return consumeError(cudaFree(memory)); },
    [](void *target, const void *source, size_t bytes, void *stream) {
      return copy(target, source, bytes, cudaMemcpyHostToDevice, stream);
    },
    [](void *target, const void *source, size_t bytes, void *stream) {
      return copy(target, source, bytes, cudaMemcpyDeviceToHost, stream);
    },
    [](void *stream) {
      return consumeError(cudaStreamSynchronize(cudaStream_t(stream)));
    },
    isCapturing,
    [](int code) { return cudaGetErrorString(cudaError_t(code)); },
    cudaErrorMemoryAllocation};

Context::Context() : DeviceContext(kRuntime, kCudaApi) {}

Context::~Context() {
  if (!blas)
    return;
  DeviceScope scope(api, device);
  closeBlas(*this);
}

qrt_status Context::checkDevice() {
  auto query = [&](cudaDeviceAttr attribute, int &value) {
    return check(
        consumeError(cudaDeviceGetAttribute(&value, attribute, device)),
        "query the device");
  };
  int major = 0, minor = 0;
  QRT_TRY(query(cudaDevAttrComputeCapabilityMajor, major));
  QRT_TRY(query(cudaDevAttrComputeCapabilityMinor, minor));
  if (major < kOldestMajor)
    return refuse(
        QRT_UNSUPPORTED,
        "expected compute capability %d.0 or later, but device %d has %d.%d",
        kOldestMajor, device, major, minor);
  QRT_TRY(query(cudaDevAttrMultiProcessorCount, multiprocessors));
  QRT_TRY(query(cudaDevAttrMaxSharedMemoryPerBlockOptin, sharedLimit));

  // The code decides, not the device: it may come from an older target's PTX.
  cudaFuncAttributes attributes;
  QRT_TRY(
      check(consumeError(cudaFuncGetAttributes(&attributes, sampleKernel())),
            "load the kernels"));
  overlapsKernels = attributes.ptxVersion >= kOverlapTarget;
  // No later device has wgmma.
  hasWarpgroups = overlapsKernels && major == 9 && minor == 0;
  return QRT_OK;
}

qrt_status Context::openWarpgroups() {
  QRT_TRY(openTensorMaps(*this));
  return uploadFilled<int32_t>(*this, arrivals,
                               kArrivalsEach * int64_t(multiprocessors),
                               [](int32_t *) {});
}

qrt_status Context::refuseGrid() {
  return refuse(QRT_UNSUPPORTED, "the tensors are too large for one grid");
}

qrt_status Context::create(const qrt_device_options *options) {
  QRT_TRY(configure(options));
  int count = 0;
  QRT_TRY(
      check(consumeError(cudaGetDeviceCount(&count)), "find a CUDA device"));
  QRT_TRY(checkDeviceNumber(count));
  DeviceScope scope(api, device);
  QRT_TRY(check(scope.error(), "select the device"));
  QRT_TRY(checkNotCapturing());
  QRT_TRY(checkDevice());
  QRT_TRY(openBlas(*this));
  QRT_TRY(allocateFaults());
  if (hasWarpgroups)
    QRT_TRY(openWarpgroups());
  open();
  return QRT_OK;
}

qrt_status Context::allowSharedMemory(const void *kernel, int bytes) {
  if (bytes <= kDefaultSharedLimit)
    return QRT_OK;
  // Always the same value, since other threads launch this kernel too.
  return check(
      consumeError(cudaFuncSetAttribute(
          kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sharedLimit)),
      "reserve shared memory");
}

qrt_status Context::countResidentBlocks(const void *kernel,
                                        const LaunchShape &shape, int &count) {
  QRT_TRY(allowSharedMemory(kernel, shape.sharedBytes));
  QRT_TRY(check(consumeError(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                    &count, kernel, shape.threads, shape.sharedBytes)),
                "query a kernel"));
  count *= multiprocessors;
  return QRT_OK;
}

qrt_status Context::launch(const void *kernel, const LaunchShape &shape,
                           const void *parameter) {
  auto [x, y, z] = shape.blocks;
  if (x == 0 || y == 0 || z == 0 || skipsWork)
    return QRT_OK;
  if (x > INT32_MAX || y > UINT16_MAX || z > UINT16_MAX)
    return refuseGrid();
  QRT_TRY(allowSharedMemory(kernel, shape.sharedBytes));

  cudaLaunchAttribute attributes[2] = {};
  attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attributes[0].val.programmaticStreamSerializationAllowed = 1;
  attributes[1].id = cudaLaunchAttributeClusterDimension;
  attributes[1].val.clusterDim = {unsigned(shape.cluster), 1, 1};
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(x, y, z);
  config.blockDim = dim3(shape.threads);
  config.dynamicSmemBytes = shape.sharedBytes;
  config.stream = cudaStream_t(stream);
  config.attrs = attributes;
  // Every device with clusters overlaps kernels.
  config.numAttrs = shape.cluster > 1 ? 2 : overlapsKernels;
  void *parameters[] = {const_cast<void *>(parameter)};
  return check(consumeError(cudaLaunchKernelExC(&config, kernel, parameters)),
               "launch a kernel");
}

//===- RuntimeApi.cpp - A double of the CUDA runtime API ------------------===//
//
// All host memory counts as pageable, and every capture as global.
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include <cuda.h>

#include <algorithm>
#include <cstring>
#include <utility>

using namespace qrt;
using namespace qrt::emulator;

struct CUgraph_st {
  int device;
  std::vector<Work> work;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUkern_st {
  std::string name;
};

struct CUlib_st {
  std::string ptx;
  std::map<std::string, CUkern_st> kernels;
};

namespace {
struct Kernel {
  /// Null for a kernel of a library, whose handle is a CUkern_st.
  Invoker invoke;
  size_t parameterBytes;
  bool isSm90a;
};
} // namespace

static constexpr int kDefaultSharedBytes = 48 << 10, kMostThreads = 1024;
/// The oldest architecture that qrt_cuda has code for.
static constexpr int kOldestImage = 80;

static std::map<const void *, Kernel> &kernels() {
  static std::map<const void *, Kernel> known;
  return known;
}

void emulator::registerKernel(const void *handle, Invoker invoke,
                              size_t parameterBytes, bool isSm90a) {
  kernels()[handle] = {invoke, parameterBytes, isSm90a};
}

static cudaError_t report(cudaError_t code) {
  if (code != cudaSuccess)
    machine().lastError = code;
  return code;
}

#define TRY(call)                                                              \
  do {                                                                         \
    if (cudaError_t failure = (call))                                          \
      return report(failure);                                                  \
  } while (false)
#define REQUIRE(condition, code) TRY((condition) ? cudaSuccess : (code))

const char *cudaGetErrorString(cudaError_t code) {
  switch (code) {
  case cudaSuccess:
    return "no error";
  case cudaErrorInvalidValue:
    return "invalid argument";
  case cudaErrorMemoryAllocation:
    return "out of memory";
  case cudaErrorInvalidConfiguration:
    return "invalid configuration argument";
  case cudaErrorInsufficientDriver:
    return "CUDA driver version is insufficient for CUDA runtime version";
  case cudaErrorInvalidDeviceFunction:
    return "invalid device function";
  case cudaErrorNoDevice:
    return "no CUDA-capable device is detected";
  case cudaErrorInvalidDevice:
    return "invalid device ordinal";
  case cudaErrorNoKernelImageForDevice:
    return "no kernel image is available for execution on the device";
  case cudaErrorInvalidPtx:
    return "a PTX JIT compilation failed";
  case cudaErrorInvalidResourceHandle:
    return "invalid resource handle";
  case cudaErrorIllegalState:
    return "the operation cannot be performed in the present state";
  case cudaErrorSymbolNotFound:
    return "named symbol not found";
  case cudaErrorIllegalAddress:
    return "an illegal memory access was encountered";
  case cudaErrorLaunchOutOfResources:
    return "too many resources requested for launch";
  case cudaErrorLaunchFailure:
    return "unspecified launch failure";
  case cudaErrorStreamCaptureUnsupported:
    return "operation not permitted when stream is capturing";
  case cudaErrorStreamCaptureInvalidated:
    return "operation failed due to a previous error during capture";
  case cudaErrorStreamCaptureImplicit:
    return "operation would make the legacy stream depend on a capturing "
           "blocking stream";
  case cudaErrorInvalidClusterSize:
    return "a kernel launch error has occurred due to cluster misconfiguration";
  }
  return "unrecognized error code";
}

cudaError_t cudaGetLastError() {
  cudaError_t last = std::exchange(machine().lastError, cudaSuccess);
  cudaError_t lasting = machine().enter(__func__);
  return lasting ? lasting : last;
}

/// A symbol that the driver lacks is no error, but gives null.
cudaError_t
cudaGetDriverEntryPointByVersion(const char *symbol, void **function,
                                 unsigned version, unsigned long long,
                                 cudaDriverEntryPointQueryResult *) {
  TRY(machine().enter(__func__));
  bool isKnown =
      std::strcmp(symbol, "cuTensorMapEncodeTiled") == 0 && version >= 12000;
  *function =
      isKnown ? reinterpret_cast<void *>(cuTensorMapEncodeTiled) : nullptr;
  return cudaSuccess;
}

//===----------------------------------------------------------------------===//
// Devices
//===----------------------------------------------------------------------===//

static bool exists(int device) {
  return device >= 0 && device < int(machine().devices.size());
}

cudaError_t cudaGetDeviceCount(int *count) {
  TRY(machine().enter(__func__, false));
  *count = int(machine().devices.size());
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
  TRY(machine().enter(__func__, false));
  *device = machine().currentDevice;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  TRY(machine().enter(__func__, false));
  REQUIRE(exists(device), cudaErrorInvalidDevice);
  machine().currentDevice = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute,
                                   int device) {
  TRY(machine().enter(__func__, false));
  REQUIRE(exists(device), cudaErrorInvalidDevice);
  const Device &found = machine().devices[device];
  switch (attribute) {
  case cudaDevAttrMultiProcessorCount:
    *value = found.multiprocessors;
    return cudaSuccess;
  case cudaDevAttrComputeCapabilityMajor:
    *value = found.capability / 10;
    return cudaSuccess;
  case cudaDevAttrComputeCapabilityMinor:
    *value = found.capability % 10;
    return cudaSuccess;
  case cudaDevAttrMaxSharedMemoryPerBlockOptin:
    *value = found.sharedLimit();
    return cudaSuccess;
  }
  return report(cudaErrorInvalidValue);
}

cudaError_t cudaDeviceSynchronize() {
  TRY(machine().enter(__func__));
  TRY(machine().checkNoCapture());
  return report(machine().synchronize(machine().currentDevice));
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

cudaError_t cudaMalloc(void **memory, size_t bytes) {
  TRY(machine().enter(__func__));
  TRY(machine().checkNoCapture());
  *memory = bytes == 0 ? nullptr : machine().allocate(bytes);
  REQUIRE(*memory || bytes == 0, cudaErrorMemoryAllocation);
  return cudaSuccess;
}

/// After a sticky error this still counts as a release, since a caller can do
/// no more.
cudaError_t cudaFree(void *memory) {
  TRY(machine().enter(__func__, false));
  TRY(machine().checkNoCapture());
  if (memory)
    machine().release(memory);
  return report(machine().device().stickyError);
}

/// `isDevice` tells where the range should be.
static void checkSide(const void *address, size_t bytes, bool isDevice,
                      const Stream &stream) {
  if (isDevice && !machine().isOnDevice(address, bytes, stream.device))
    die("%zu bytes at %p are not in one allocation of device %d", bytes,
        address, stream.device);
  if (!isDevice && machine().ownerOf(address) >= 0)
    die("%p is on a device, not on the host", address);
}

cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t handle) {
  TRY(machine().enter(__func__));
  Stream &stream = machine().stream(handle);
  if (bytes == 0)
    return cudaSuccess;
  bool toDevice = kind != cudaMemcpyDeviceToHost,
       fromDevice = kind != cudaMemcpyHostToDevice;
  if (kind == cudaMemcpyDefault) {
    toDevice = machine().ownerOf(target) >= 0;
    fromDevice = machine().ownerOf(source) >= 0;
  }
  checkSide(target, bytes, toDevice, stream);
  checkSide(source, bytes, fromDevice, stream);

  // Outside a graph, the call is done with host memory when it returns.
  std::shared_ptr<std::string> staged;
  if (!fromDevice && !stream.capture) {
    staged =
        std::make_shared<std::string>(static_cast<const char *>(source), bytes);
    source = staged->data();
  }
  TRY(machine().enqueue(stream, Work::copy([target, source, bytes, staged] {
                          std::memcpy(target, source, bytes);
                        })));
  if (!toDevice && !stream.capture)
    TRY(machine().synchronize(stream));
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *target, int value, size_t bytes,
                            cudaStream_t handle) {
  TRY(machine().enter(__func__));
  Stream &stream = machine().stream(handle);
  if (bytes == 0)
    return cudaSuccess;
  checkSide(target, bytes, true, stream);
  return report(machine().enqueue(
      stream, Work::copy([=] { std::memset(target, value, bytes); })));
}

//===----------------------------------------------------------------------===//
// Streams and graphs
//===----------------------------------------------------------------------===//

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  TRY(machine().enter(__func__));
  REQUIRE(flags <= cudaStreamNonBlocking, cudaErrorInvalidValue);
  *stream = reinterpret_cast<cudaStream_t>(
      machine().create(Kind::Stream, Stream{machine().currentDevice,
                                            flags == cudaStreamDefault}));
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  TRY(machine().enter(__func__, false));
  cudaError_t code = machine().synchronize(machine().stream(handle));
  machine().destroy(Kind::Stream, handle);
  return report(code);
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  TRY(machine().enter(__func__));
  return report(machine().synchronize(machine().stream(handle)));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle,
                                  cudaStreamCaptureStatus *status) {
  TRY(machine().enter(__func__));
  const Stream &stream = machine().stream(handle);
  TRY(machine().checkImplicitWait(stream));
  *status = stream.capture;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode) {
  TRY(machine().enter(__func__));
  REQUIRE(handle, cudaErrorStreamCaptureUnsupported);
  Stream &stream = machine().stream(handle);
  REQUIRE(!stream.capture, cudaErrorIllegalState);
  stream.capture = cudaStreamCaptureStatusActive;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t *graph) {
  TRY(machine().enter(__func__));
  Stream &stream = machine().stream(handle);
  REQUIRE(stream.capture, cudaErrorIllegalState);
  CUgraph_st captured = {stream.device, std::exchange(stream.captured, {})};
  *graph = nullptr;
  REQUIRE(std::exchange(stream.capture, cudaStreamCaptureStatusNone) ==
              cudaStreamCaptureStatusActive,
          cudaErrorStreamCaptureInvalidated);
  *graph = machine().create(Kind::Graph, std::move(captured));
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *instance, cudaGraph_t graph,
                                 unsigned long long) {
  TRY(machine().enter(__func__));
  *instance = machine().create(
      Kind::Instance,
      CUgraphExec_st{machine().find<CUgraph_st>(Kind::Graph, graph)});
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t handle) {
  TRY(machine().enter(__func__));
  auto &graph = machine().find<CUgraphExec_st>(Kind::Instance, instance);
  Stream &stream = machine().stream(handle);
  REQUIRE(graph.device == stream.device, cudaErrorInvalidValue);
  for (const Work &work : graph.work)
    TRY(machine().enqueue(stream, work));
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  machine().destroy(Kind::Graph, graph);
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  machine().destroy(Kind::Instance, instance);
  return cudaSuccess;
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

static cudaError_t checkKernel(const void *kernel) {
  if (kernels().count(kernel) == 0)
    return cudaErrorInvalidDeviceFunction;
  int capability = machine().device().capability;
  return capability < kOldestImage ||
                 (kernels()[kernel].isSm90a && capability != 90)
             ? cudaErrorNoKernelImageForDevice
             : cudaSuccess;
}

static size_t allowedShared(const void *kernel) {
  return machine()
      .device()
      .allowedShared.try_emplace(kernel, kDefaultSharedBytes)
      .first->second;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes,
                                  const void *kernel) {
  TRY(machine().enter(__func__));
  TRY(checkKernel(kernel));
  int capability = machine().device().capability;
  *attributes = {capability, capability};
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute,
                                 int value) {
  TRY(machine().enter(__func__));
  TRY(checkKernel(kernel));
  Device &device = machine().device();
  REQUIRE(value >= 0 && value <= device.sharedLimit(), cudaErrorInvalidValue);
  device.allowedShared[kernel] = value;
  return cudaSuccess;
}

/// Registers never limit the count.
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *count,
                                                          const void *kernel,
                                                          int threads,
                                                          size_t sharedBytes) {
  TRY(machine().enter(__func__));
  TRY(checkKernel(kernel));
  REQUIRE(threads > 0, cudaErrorInvalidValue);
  const Device &device = machine().device();
  *count = 0;
  if (threads <= kMostThreads && sharedBytes <= allowedShared(kernel))
    *count = std::min(
        {device.blocks, device.threads / threads,
         device.sharedBytes / (int(sharedBytes) + device.reservedBytes)});
  return cudaSuccess;
}

static bool isWithin(dim3 extents, dim3 limits) {
  return extents.x - 1 < limits.x && extents.y - 1 < limits.y &&
         extents.z - 1 < limits.z;
}

static cudaError_t launchKernel(const cudaLaunchConfig_t &config,
                                const void *handle, void **parameters) {
  TRY(checkKernel(handle));
  dim3 blocks = config.gridDim, threads = config.blockDim;
  REQUIRE(isWithin(blocks, {INT32_MAX, UINT16_MAX, UINT16_MAX}) &&
              isWithin(threads, {kMostThreads, kMostThreads, 64}) &&
              threads.x * threads.y * threads.z <= kMostThreads,
          cudaErrorInvalidConfiguration);
  REQUIRE(config.dynamicSmemBytes <= allowedShared(handle),
          cudaErrorInvalidValue);
  Stream &stream = machine().stream(config.stream);
  REQUIRE(stream.device == machine().currentDevice,
          cudaErrorInvalidResourceHandle);
  bool overlaps = false;
  dim3 cluster;
  for (unsigned index = 0; index < config.numAttrs; ++index) {
    const cudaLaunchAttribute &attribute = config.attrs[index];
    const auto &size = attribute.val.clusterDim;
    if (attribute.id == cudaLaunchAttributeClusterDimension)
      cluster = {size.x, size.y, size.z};
    else if (attribute.id == cudaLaunchAttributeProgrammaticStreamSerialization)
      overlaps = attribute.val.programmaticStreamSerializationAllowed;
    else
      return report(cudaErrorInvalidValue);
  }
  if (!isWithin(cluster, {kLargestCluster, 1, 1}))
    die("only clusters of one or two blocks along x are emulated");
  REQUIRE(blocks.x % cluster.x == 0 &&
              (cluster.x == 1 || machine().device().capability >= 90),
          cudaErrorInvalidClusterSize);
  if (overlaps && machine().device().capability < 90)
    die("only kernels of compute capability 9.0 can wait for earlier ones");

  const Kernel &kernel = kernels()[handle];
  if (!kernel.invoke) {
    LoadedLaunch record = {static_cast<const CUkern_st *>(handle)->name, blocks,
                           threads};
    return report(machine().enqueue(
        stream, Work::kernel([handle, record] {
          if (kernels().count(handle) == 0)
            die("the library of %s was unloaded before it ran",
                record.name.c_str());
          machine().loadedLaunches.push_back(record);
        })));
  }
  std::vector<Launch::Line> parameter(
      (kernel.parameterBytes + kParameterAlignment - 1) / kParameterAlignment);
  std::memcpy(parameter.data(), parameters[0], kernel.parameterBytes);
  auto launch =
      std::make_shared<Launch>(Launch{handle,
                                      kernel.invoke,
                                      std::move(parameter),
                                      {blocks.x, blocks.y, blocks.z},
                                      {threads.x, threads.y, threads.z},
                                      config.dynamicSmemBytes,
                                      cluster.x,
                                      overlaps});
  return report(machine().enqueue(stream, {nullptr, std::move(launch), true}));
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block,
                             void **parameters, size_t sharedBytes,
                             cudaStream_t stream) {
  TRY(machine().enter(__func__));
  return launchKernel({grid, block, sharedBytes, stream, nullptr, 0}, kernel,
                      parameters);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config,
                                const void *kernel, void **parameters) {
  TRY(machine().enter(__func__));
  return launchKernel(*config, kernel, parameters);
}

//===----------------------------------------------------------------------===//
// Libraries
//===----------------------------------------------------------------------===//

/// Takes only PTX, and reads no more of it than its entries' names.
cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code,
                                cudaJitOption *, void **, unsigned,
                                cudaLibraryOption *, void **, unsigned) {
  TRY(machine().enter(__func__));
  REQUIRE(code, cudaErrorInvalidValue);
  std::string ptx = static_cast<const char *>(code);
  REQUIRE(ptx.find(".version") != std::string::npos, cudaErrorInvalidPtx);
  *library = machine().create(Kind::Library, CUlib_st{std::move(ptx), {}});
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library,
                                 const char *name) {
  TRY(machine().enter(__func__));
  auto &found = machine().find<CUlib_st>(Kind::Library, library);
  REQUIRE(found.ptx.find(std::string(".entry ") + name + "(") !=
              std::string::npos,
          cudaErrorSymbolNotFound);
  *kernel = &(found.kernels[name] = {name});
  registerKernel(*kernel, nullptr, 0);
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  for (auto &[name, kernel] :
       machine().find<CUlib_st>(Kind::Library, library).kernels)
    kernels().erase(&kernel);
  machine().destroy(Kind::Library, library);
  return cudaSuccess;
}

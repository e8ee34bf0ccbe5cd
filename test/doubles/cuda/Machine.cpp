//===- Machine.cpp - The emulated devices, memory and streams -------------===//

#include "Machine.h"

#include <sanitizer/asan_interface.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

using namespace qrt;
using namespace qrt::emulator;

static constexpr size_t kDeviceBytes = size_t(2) << 30, kAlignment = 256;

/// T4, A100, L4, H100 and B200.
static constexpr DeviceModel kModels[] = {
    {75, 40, 1024, 16, 64 << 10, 0},
    {80, 108, 2048, 32, 164 << 10, 1024},
    {89, 58, 1536, 24, 100 << 10, 1024},
    {90, 132, 2048, 32, 228 << 10, 1024},
    {100, 148, 2048, 32, 228 << 10, 1024}};

void emulator::die(const char *format, ...) {
  std::fflush(stdout);
  std::fputs("CUDA emulator: ", stderr);
  va_list arguments;
  va_start(arguments, format);
  std::vfprintf(stderr, format, arguments);
  va_end(arguments);
  std::fputc('\n', stderr);
  __sanitizer_print_stack_trace();
  std::_Exit(EXIT_FAILURE);
}

static const DeviceModel &findModel(int capability) {
  for (const DeviceModel &model : kModels)
    if (model.capability == capability)
      return model;
  die("expected compute capability 75, 80, 89, 90 or 100, but got %d",
      capability);
}

Machine::Machine(const Setup &setup)
    : hasDriver(setup.hasDriver), random(setup.seed) {
  for (int capability : setup.devices)
    devices.push_back({findModel(capability), {int(devices.size())}});
}

int Machine::takeFailure(const char *function) {
  if (failure.hasHappened || failure.function != function ||
      failure.skipped-- > 0)
    return 0;
  failure.hasHappened = true;
  return failure.code;
}

cudaError_t Machine::enter(const char *function, bool needsContext) {
  if (!hasDriver)
    return cudaErrorInsufficientDriver;
  if (devices.empty())
    return cudaErrorNoDevice;
  if (needsContext && device().stickyError)
    return device().stickyError;
  return cudaError_t(takeFailure(function));
}

//===----------------------------------------------------------------------===//
// Memory and handles
//===----------------------------------------------------------------------===//

void *Machine::allocate(size_t bytes) {
  if (bytes > kDeviceBytes - device().usedBytes)
    return nullptr;
  auto *memory =
      static_cast<char *>(operator new(bytes, std::align_val_t(kAlignment)));
  std::memset(memory, kUnwrittenByte, bytes);
  __asan_poison_memory_region(memory, bytes);
  allocations[memory] = {bytes, currentDevice};
  device().usedBytes += bytes;
  return memory;
}

void Machine::release(void *memory) {
  auto found = allocations.find(static_cast<char *>(memory));
  if (found == allocations.end())
    die("cudaFree got %p, which is not a live allocation", memory);
  synchronize(found->second.device);
  devices[found->second.device].usedBytes -= found->second.bytes;
  allocations.erase(found);
  operator delete(memory, std::align_val_t(kAlignment));
}

int Machine::ownerOf(const void *address) const {
  for (int device = 0; device < int(devices.size()); ++device)
    if (isOnDevice(address, 1, device))
      return device;
  return -1;
}

bool Machine::isOnDevice(const void *address, size_t bytes, int device) const {
  auto found = allocations.lower_bound(static_cast<const char *>(address));
  return found != allocations.end() && found->second.device == device &&
         bytes <= found->second.bytes &&
         uintptr_t(address) - uintptr_t(found->first) <=
             found->second.bytes - bytes;
}

void *Machine::findObject(Kind kind, const void *handle) {
  auto found = objects.find(handle);
  if (found == objects.end() || found->second.kind != kind)
    die("%p is not a live handle of the expected kind", handle);
  return found->second.value.get();
}

void Machine::destroy(Kind kind, const void *handle) {
  objects.erase(findObject(kind, handle));
}

//===----------------------------------------------------------------------===//
// Streams
//===----------------------------------------------------------------------===//

Stream &Machine::stream(cudaStream_t handle) {
  return handle ? find<Stream>(Kind::Stream, handle) : device().defaultStream;
}

std::vector<Stream *> Machine::createdStreams() {
  std::vector<Stream *> streams;
  for (auto &[handle, object] : objects)
    if (object.kind == Kind::Stream)
      streams.push_back(static_cast<Stream *>(object.value.get()));
  return streams;
}

std::vector<Stream *> Machine::implicitPeers(const Stream &stream) {
  if (!stream.isBlocking)
    return {};
  if (Stream *first = &devices[stream.device].defaultStream; first != &stream)
    return {first};
  std::vector<Stream *> peers;
  for (Stream *other : createdStreams())
    if (other->device == stream.device && other->isBlocking)
      peers.push_back(other);
  return peers;
}

cudaError_t Machine::checkImplicitWait(const Stream &stream) {
  for (Stream *peer : implicitPeers(stream))
    if (peer->capture)
      return cudaErrorStreamCaptureImplicit;
  return cudaSuccess;
}

cudaError_t Machine::checkNoCapture() {
  cudaError_t code = cudaSuccess;
  for (Stream *stream : createdStreams())
    if (stream->capture) {
      stream->capture = cudaStreamCaptureStatusInvalidated;
      code = cudaErrorStreamCaptureUnsupported;
    }
  return code;
}

cudaError_t Machine::enqueue(Stream &stream, Work work) {
  if (stream.capture == cudaStreamCaptureStatusInvalidated)
    return cudaErrorStreamCaptureInvalidated;
  if (cudaError_t code = checkImplicitWait(stream)) {
    checkNoCapture();
    return code;
  }
  if (stream.capture) {
    stream.captured.push_back(std::move(work));
    return cudaSuccess;
  }
  for (Stream *peer : implicitPeers(stream))
    drain(*peer);
  stream.queued.push_back(std::move(work));
  return cudaSuccess;
}

/// Starts the overlapping kernels that follow entry `index`. One that touches
/// memory too soon thus meets it before that entry has.
static void startFollowers(const std::vector<Work> &queue, size_t index,
                           std::vector<std::unique_ptr<Grid>> &grids) {
  size_t end = std::min(queue.size(), index + kMostGrids);
  for (size_t next = index + 1; next < end; ++next) {
    const Launch *launch = queue[next].launch.get();
    if (!launch || !launch->overlaps)
      return;
    if (grids[next])
      continue;
    grids[next] = std::make_unique<Grid>(*launch);
    grids[next]->startEarly();
  }
}

void Machine::drain(Stream &stream) {
  std::vector<Work> queue = std::exchange(stream.queued, {});
  if (queue.empty())
    return;
  auto forOwnMemory = [&](auto visit) {
    for (auto &[memory, allocation] : allocations)
      if (allocation.device == stream.device)
        visit(memory, allocation.bytes);
  };
  runningDevice = stream.device;
  forOwnMemory(__asan_unpoison_memory_region);
  cudaError_t &error = devices[stream.device].stickyError;
  std::vector<std::unique_ptr<Grid>> grids(queue.size());
  for (size_t index = 0; index < queue.size() && !error; ++index) {
    const Work &work = queue[index];
    if (work.isKernel)
      error = cudaError_t(takeFailure(kRunningKernel));
    if (work.isKernel && !error)
      startFollowers(queue, index, grids);
    if (work.launch && !grids[index] && !error)
      grids[index] = std::make_unique<Grid>(*work.launch);
    if (std::unique_ptr<Grid> grid = std::move(grids[index]))
      grid->finish();
    else if (!error)
      work.run();
  }
  forOwnMemory(__asan_poison_memory_region);
  runningDevice = -1;
}

cudaError_t Machine::synchronize(Stream &stream) {
  if (stream.capture)
    return checkNoCapture();
  if (cudaError_t code = checkImplicitWait(stream)) {
    checkNoCapture();
    return code;
  }
  for (Stream *peer : implicitPeers(stream))
    drain(*peer);
  drain(stream);
  return devices[stream.device].stickyError;
}

cudaError_t Machine::synchronize(int device) {
  drain(devices[device].defaultStream);
  for (Stream *stream : createdStreams())
    if (stream->device == device)
      drain(*stream);
  return devices[device].stickyError;
}

//===----------------------------------------------------------------------===//
// The one machine
//===----------------------------------------------------------------------===//

static Setup readEnvironment() {
  Setup setup;
  if (const char *text = std::getenv("QRT_EMULATED_DEVICE"))
    setup.devices = {std::atoi(text)};
  if (const char *text = std::getenv("QRT_EMULATOR_SEED"))
    setup.seed = std::atoi(text);
  return setup;
}

static void checkLeaks() {
  if (size_t count = countResources())
    die("%zu allocations or handles leaked", count);
}

Machine &emulator::machine() {
  static Machine *const instance = [] {
    std::atexit(checkLeaks);
    return new Machine(readEnvironment());
  }();
  return *instance;
}

void emulator::install(const Setup &setup) {
  checkLeaks();
  machine() = Machine(setup);
}

void emulator::injectFailure(const std::string &function, int skipped,
                             int code) {
  machine().failure = {function, skipped, code, false};
}

bool emulator::withdrawFailure() {
  for (Device &device : machine().devices)
    device.stickyError = cudaSuccess;
  return std::exchange(machine().failure, {}).hasHappened;
}

size_t emulator::countResources() { return machine().countResources(); }

const std::vector<LoadedLaunch> &emulator::loadedLaunches() {
  return machine().loadedLaunches;
}

//===- Machine.cpp - The memory and streams of the XPU double -------------===//

#include "Machine.h"
#include "Double.h"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

using namespace qrt::test::xpu;
namespace api = baidu::xpu::api;

/// The device's addresses are inaccessible pages; the bytes are elsewhere.
struct qrt::test::xpu::Allocation {
  int device;
  std::vector<char> bytes;
  bool isFreed = false;
};

namespace {
struct Task {
  const char *name;
  std::function<void()> work;
  std::vector<std::shared_ptr<Allocation>> used;
};

struct Stream {
  int device = 0;
  std::vector<Task> tasks;
};

struct Machine {
  ~Machine() {
    if (liveObjects() != 0)
      die("memory, a stream or a context leaked", "exit");
  }
  int64_t liveObjects() const {
    return allocations.size() + contexts.size() + streams.size();
  }

  std::map<uintptr_t, std::shared_ptr<Allocation>> allocations;
  /// The device of each.
  std::map<api::Context *, int> contexts;
  std::map<XPUStream, std::unique_ptr<Stream>> streams;
  std::map<int, Stream> defaultStreams;
  int64_t callsUntilFailure = -1;
  char failure[32] = "";
  bool hasFailed = false;
};
} // namespace

static constexpr uint64_t kMemoryBytes = uint64_t(16) << 30;
static Machine machine;
static thread_local int currentDevice = 0;

void qrt::test::xpu::die(const char *reason, const char *name) {
  std::fflush(stdout);
  std::fprintf(stderr, "XPU double: %s: %s\n", name, reason);
  std::_Exit(1);
}

static int64_t readSetting(const char *name, int64_t fallback) {
  const char *text = std::getenv(name);
  return text ? std::atoll(text) : fallback;
}

static int countDevices() { return int(readSetting("QRT_DOUBLE_DEVICES", 2)); }

static void record(const char *name) {
  const char *path = std::getenv("QRT_DOUBLE_LOG");
  if (!path)
    return;
  std::FILE *log = std::fopen(path, "a");
  if (!log)
    die("cannot append to QRT_DOUBLE_LOG", name);
  std::fprintf(log, "%s\n", name);
  std::fclose(log);
}

//===----------------------------------------------------------------------===//
// Injected failures
//===----------------------------------------------------------------------===//

/// Counts a call. If it must fail, notes `text` for qrt_double_failure.
static bool mustFail(const char *text) {
  if (machine.callsUntilFailure < 0)
    machine.callsUntilFailure = readSetting("QRT_DOUBLE_FAIL", 0);
  if (machine.callsUntilFailure == 0 || --machine.callsUntilFailure != 0)
    return false;
  std::snprintf(machine.failure, sizeof(machine.failure), "%s", text);
  machine.hasFailed = true;
  return true;
}

/// Counts a call, and gives `code` if it must fail.
static int inject(int code) {
  char text[sizeof(machine.failure)];
  std::snprintf(text, sizeof(text), "(error %d)", std::abs(code));
  return mustFail(text) ? code : 0;
}

void qrt_double_fail_call(int64_t count) {
  machine.callsUntilFailure = count;
  machine.hasFailed = false;
}

const char *qrt_double_failure() {
  return machine.hasFailed ? machine.failure : nullptr;
}

int64_t qrt_double_live_objects() { return machine.liveObjects(); }

//===----------------------------------------------------------------------===//
// XRE. The driver negates its codes.
//===----------------------------------------------------------------------===//

/// The allocation of the current device that holds the whole range, or null.
static std::shared_ptr<Allocation> locate(const void *address, uint64_t size,
                                          char *&bytes) {
  auto next = machine.allocations.upper_bound(uintptr_t(address));
  if (next == machine.allocations.begin())
    return nullptr;
  auto &[start, allocation] = *--next;
  uint64_t offset = uintptr_t(address) - start, room = allocation->bytes.size();
  if (offset >= room || size > room - offset ||
      allocation->device != currentDevice)
    return nullptr;
  bytes = allocation->bytes.data() + offset;
  return allocation;
}

/// Null unless the stream belongs to the current device.
static Stream *findStream(XPUStream handle) {
  if (!handle)
    return &machine.defaultStreams[currentDevice];
  auto found = machine.streams.find(handle);
  bool isOwn =
      found != machine.streams.end() && found->second->device == currentDevice;
  return isOwn ? found->second.get() : nullptr;
}

const char *xpu_strerror(int code) {
  code = std::abs(code);
  return code == XPUERR_NOMEM           ? "the device is out of memory"
         : code == XPUERR_INVALID_PARAM ? "invalid argument"
                                        : "the device failed";
}

int xpu_device_count(int *count) {
  *count = countDevices();
  return inject(-XPUERR_NODEV);
}

int xpu_set_device(int device) {
  if (int code = inject(-XPUERR_BUSY))
    return code;
  if (device < 0 || device >= countDevices())
    return -XPUERR_INVALID_DEVICE;
  currentDevice = device;
  return XPU_SUCCESS;
}

// It reads a variable of the thread, so no failure is injected.
int xpu_current_device(int *device) {
  *device = currentDevice;
  return XPU_SUCCESS;
}

int xpu_malloc(void **memory, uint64_t bytes, XPUMemoryKind) {
  if (int code = inject(-XPUERR_NOMEM))
    return code;
  if (!memory || bytes == 0)
    return -XPUERR_INVALID_PARAM;
  if (bytes > kMemoryBytes)
    return -XPUERR_NOMEM;
  void *pages =
      mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    return -XPUERR_NOMEM;
  // Unwritten bytes are NaN in every float type.
  machine.allocations[uintptr_t(pages)].reset(
      new Allocation{currentDevice, std::vector<char>(bytes, -1)});
  *memory = pages;
  return XPU_SUCCESS;
}

int xpu_free(void *memory) {
  auto found = machine.allocations.find(uintptr_t(memory));
  if (found == machine.allocations.end())
    die("the address is not that of an allocation", "xpu_free");
  found->second->isFreed = true;
  munmap(memory, found->second->bytes.size());
  machine.allocations.erase(found);
  return mustFail("") ? -XPUERR_BUSY : XPU_SUCCESS;
}

int xpu_memcpy(void *target, const void *source, uint64_t size,
               XPUMemcpyKind kind) {
  if (int code = inject(-XPUERR_DMAABORT))
    return code;
  bool isUpload = kind == XPU_HOST_TO_DEVICE;
  char *bytes = nullptr;
  if (size == 0 || !target || !source ||
      locate(isUpload ? source : target, 1, bytes) ||
      !locate(isUpload ? target : source, size, bytes))
    return -XPUERR_INVALID_PARAM;
  record(isUpload ? "xpu_memcpy:host_to_device" : "xpu_memcpy:device_to_host");
  // At once, ahead of all queued work.
  std::memcpy(isUpload ? bytes : target, isUpload ? source : bytes, size);
  return XPU_SUCCESS;
}

int xpu_stream_create(XPUStream *handle) {
  auto stream = std::make_unique<Stream>();
  stream->device = currentDevice;
  *handle = stream.get();
  machine.streams[*handle] = std::move(stream);
  return XPU_SUCCESS;
}

int xpu_stream_destroy(XPUStream handle) {
  return machine.streams.erase(handle) ? XPU_SUCCESS : -XPUERR_INVALID_PARAM;
}

int xpu_wait(XPUStream handle) {
  Stream *stream = findStream(handle);
  if (!stream)
    return -XPUERR_INVALID_PARAM;
  std::vector<Task> tasks;
  tasks.swap(stream->tasks);
  if (int code = inject(-XPUERR_KEXCEPTION))
    return code;
  for (const Task &task : tasks) {
    for (const auto &allocation : task.used)
      if (allocation->isFreed)
        die("its memory was freed while it was queued", task.name);
    record(task.name);
    task.work();
  }
  return XPU_SUCCESS;
}

//===----------------------------------------------------------------------===//
// XDNN's contexts and launches
//===----------------------------------------------------------------------===//

api::Context *api::create_context() {
  if (currentDevice >= countDevices())
    die("there is no device", "create_context");
  if (mustFail("create_context"))
    return nullptr;
  return machine.contexts.emplace(new Context, currentDevice).first->first;
}

void api::destroy_context(Context *context) {
  if (!machine.contexts.erase(context))
    die("the context does not exist", "destroy_context");
  delete context;
}

Launch::Launch(api::Context *context, const char *name)
    : context(context), name(name) {
  auto found = machine.contexts.find(context);
  isValid = found != machine.contexts.end() && found->second == currentDevice;
}

int64_t Launch::count(const std::vector<int64_t> &extents) {
  int64_t product = 1;
  for (int64_t extent : extents) {
    require(extent > 0 && extent <= INT32_MAX / product);
    product = isValid ? product * extent : 1;
  }
  return product;
}

void *Launch::mapBytes(const void *address, int64_t elements,
                       int64_t elementBytes) {
  char *bytes = nullptr;
  used.push_back(locate(address, count({elements}) * elementBytes, bytes));
  require(used.back() && uintptr_t(address) % elementBytes == 0);
  return bytes;
}

int Launch::submit(std::function<void()> work) {
  if (int code = inject(api::RUNTIME_ERROR))
    return code;
  if (!isValid)
    return api::INVALID_PARAM;
  Stream *stream = findStream(context->xpu_stream);
  if (!stream)
    return api::RUNTIME_ERROR;
  stream->tasks.push_back({name, std::move(work), std::move(used)});
  return api::SUCCESS;
}

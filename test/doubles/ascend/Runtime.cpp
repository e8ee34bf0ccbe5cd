//===- Runtime.cpp - libascendcl: devices, memory and streams -------------===//

#include "../../conformance/Double.h"
#include "Machine.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <sys/mman.h>

using namespace cann;

static constexpr int kDevices = 8, kToDevice = 1, kToHost = 2;
static constexpr size_t kDeviceBytes = size_t(16) << 30;

namespace {
/// `address` faults on the host. The contents are in `backing`.
struct Allocation {
  bool contains(const void *begin, int64_t count) const {
    uintptr_t offset = uintptr_t(begin) - uintptr_t(address);
    return offset < bytes && uint64_t(count) <= bytes - offset;
  }

  char *address, *backing;
  size_t bytes;
  int device;
};

struct Stream {
  int device;
  std::vector<aclOpExecutor> queue;
};

struct Runs {
  const char *name;
  int64_t count;
};

struct Machine {
  /// Allocations, streams, descriptors and executors.
  int64_t liveObjects = 0;
  size_t allocatedBytes = 0;
  /// The call that takes this to 0 fails. It counts on below that.
  int64_t callsToFailure = 0;
  bool hasFailed = false;
  /// What a message about that call must contain.
  char failure[64] = "";
  bool isInitialized = false;
  /// ACL_OPT_DETERMINISTIC, of each device's context and of the process.
  int64_t contextLevels[kDevices] = {}, processLevel = 0;
  std::vector<Allocation> allocations;
  /// The default stream of each device comes first.
  std::vector<Stream *> streams;
  std::vector<Runs> runs;
};
} // namespace

static thread_local int currentDevice = -1;
static thread_local char recentError[256];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

Lock::Lock() { pthread_mutex_lock(&mutex); }
Lock::~Lock() { pthread_mutex_unlock(&mutex); }

static int64_t readSetting(const char *name, int64_t otherwise) {
  const char *text = std::getenv(name);
  return text ? std::atoll(text) : otherwise;
}

static int countDevices() { return int(readSetting("QRT_DOUBLE_DEVICES", 2)); }

/// Never destroyed, since static objects of the program may hold memory.
static Machine &machine() {
  static Machine *instance = [] {
    auto *made = new Machine;
    made->callsToFailure = readSetting("QRT_DOUBLE_FAIL", 0);
    for (int device = 0; device < kDevices; ++device)
      made->streams.push_back(new Stream{device, {}});
    return made;
  }();
  return *instance;
}

static int64_t &runsOf(const char *name) {
  for (Runs &runs : machine().runs)
    if (std::strcmp(runs.name, name) == 0)
      return runs.count;
  return machine().runs.emplace_back(Runs{name, 0}).count;
}

int64_t cann::countRuns(const char *name) { return runsOf(name); }
int64_t cann::allocatedBytes() { return machine().allocatedBytes; }

Counted::Counted() { ++machine().liveObjects; }
Counted::~Counted() { --machine().liveObjects; }

__attribute__((destructor)) static void checkForLeaks() {
  if (machine().liveObjects != 0)
    violate("memory, a stream, a descriptor or an executor has leaked");
}

void cann::violate(const char *rule) {
  std::fprintf(stderr, "CANN double: %s\n", rule);
  std::fflush(nullptr);
  std::abort();
}

void cann::injectFailure(const char *name, int code) {
  if (--machine().callsToFailure != 0)
    return;
  machine().hasFailed = true;
  // A call that gives a descriptor has no code.
  std::snprintf(machine().failure, sizeof(Machine::failure),
                code ? "%s: injected failure (error %d)" : "%s gave null", name,
                code);
  throw Error{code, "injected failure"};
}

int cann::report(const char *name, const Error &error) {
  std::snprintf(recentError, sizeof(recentError), "%s: %s", name, error.reason);
  return error.code;
}

static void log(const char *name) {
  ++runsOf(name);
  const char *path = std::getenv("QRT_DOUBLE_LOG");
  if (!path)
    return;
  FILE *file = std::fopen(path, "a");
  if (!file)
    violate("cannot append to $QRT_DOUBLE_LOG");
  std::fprintf(file, "%s\n", name);
  std::fclose(file);
}

static void requireDevice() {
  require(currentDevice >= 0, "the thread has no device",
          ACL_ERROR_RT_CONTEXT_NULL);
}

bool cann::isDeterministic() {
  return currentDevice >= 0 && machine().contextLevels[currentDevice] != 0 &&
         machine().processLevel != 0;
}

static int64_t &findLevel(int option, bool ofContext) {
  require(option == 0, "only determinism is modelled", ACL_ERROR_INVALID_PARAM);
  if (!ofContext)
    return machine().processLevel;
  requireDevice();
  return machine().contextLevels[currentDevice];
}

/// A caller must expect this to fail, so no failure is injected.
static int getLevel(const char *name, int option, bool ofContext,
                    int64_t *level) {
  Lock lock;
  try {
    require(findLevel(option, ofContext) != 0, "the option is not set",
            ACL_ERROR_INVALID_PARAM);
    *level = findLevel(option, ofContext);
    return 0;
  } catch (const Error &error) {
    return report(name, error);
  }
}

static const Allocation *findAllocation(const void *address, int64_t bytes) {
  for (const Allocation &allocation : machine().allocations)
    if (allocation.contains(address, bytes))
      return &allocation;
  return nullptr;
}

char *cann::resolve(const void *address, int64_t bytes) {
  const Allocation *found = findAllocation(address, bytes);
  require(found && found->device == currentDevice,
          "an address is outside the device's memory",
          ACL_ERROR_RT_AICORE_EXCEPTION);
  return found->backing + (static_cast<const char *>(address) - found->address);
}

static Stream &findStream(void *handle) {
  requireDevice();
  for (Stream *stream : machine().streams)
    if (stream->device == currentDevice && (!handle || handle == stream))
      return *stream;
  throw Error{ACL_ERROR_RT_STREAM_CONTEXT, "the device has no such stream"};
}

void cann::enqueue(void *stream, const aclOpExecutor &work) {
  findStream(stream).queue.push_back(work);
}

/// A fault drops the rest of the work.
static void drain(Stream &stream) {
  std::vector<aclOpExecutor> queue;
  queue.swap(stream.queue);
  for (const aclOpExecutor &work : queue) {
    log(work.name);
    work.execute(work);
  }
}

/// The frame of a call that does its work even when it is made to fail.
template <typename Body>
static int finishAnyway(const char *name, Body body) {
  Lock lock;
  try {
    body();
    injectFailure(name, ACL_ERROR_RT_DRV_INTERNAL_ERROR);
    return 0;
  } catch (const Error &error) {
    return report(name, error);
  }
}

extern "C" {

void qrt_double_fail_call(int64_t count) {
  machine().callsToFailure = count;
  machine().hasFailed = false;
}

const char *qrt_double_failure() {
  return machine().hasFailed ? machine().failure : nullptr;
}

int64_t qrt_double_live_objects() { return machine().liveObjects; }

const char *aclGetRecentErrMsg() {
  static thread_local char message[sizeof(recentError)];
  std::strcpy(message, recentError);
  *recentError = '\0';
  return *message ? message : nullptr;
}

int aclInit(const char *) {
  return guard(__func__, ACL_ERROR_RT_DRV_INTERNAL_ERROR, [] {
    require(!machine().isInitialized, "repeated", ACL_ERROR_REPEAT_INITIALIZE);
    machine().isInitialized = true;
  });
}

int aclrtGetDeviceCount(uint32_t *count) {
  return guard(__func__, ACL_ERROR_RT_DRV_INTERNAL_ERROR,
               [&] { *count = countDevices(); });
}

int aclrtGetDevice(int32_t *device) {
  return guard(__func__, ACL_ERROR_RT_DRV_INTERNAL_ERROR, [&] {
    requireDevice();
    *device = currentDevice;
  });
}

int aclrtSetDevice(int32_t device) {
  return guard(__func__, ACL_ERROR_RT_DRV_INTERNAL_ERROR, [&] {
    if (!machine().isInitialized)
      violate("aclInit must come first");
    require(device >= 0 && device < countDevices() && device < kDevices,
            "no such device", ACL_ERROR_RT_INVALID_DEVICEID);
    currentDevice = device;
  });
}

int aclrtCtxGetSysParamOpt(int option, int64_t *level) {
  return getLevel(__func__, option, /*ofContext=*/true, level);
}

int aclrtGetSysParamOpt(int option, int64_t *level) {
  return getLevel(__func__, option, /*ofContext=*/false, level);
}

int aclrtCtxSetSysParamOpt(int option, int64_t level) {
  return guard(__func__, ACL_ERROR_RT_DRV_INTERNAL_ERROR,
               [&] { findLevel(option, /*ofContext=*/true) = level; });
}

int aclrtSetSysParamOpt(int option, int64_t level) {
  return guard(__func__, ACL_ERROR_RT_DRV_INTERNAL_ERROR,
               [&] { findLevel(option, /*ofContext=*/false) = level; });
}

int aclrtMalloc(void **result, size_t bytes, int policy) {
  return guard(__func__, ACL_ERROR_RT_MEMORY_ALLOCATION, [&] {
    requireDevice();
    require(result && bytes != 0 && policy >= 0 && policy <= 2, "bad argument",
            ACL_ERROR_INVALID_PARAM);
    require(bytes <= kDeviceBytes - machine().allocatedBytes, "out of memory",
            ACL_ERROR_RT_MEMORY_ALLOCATION);
    *result =
        mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    auto *backing = static_cast<char *>(std::malloc(bytes));
    if (*result == MAP_FAILED || !backing)
      violate("the host is out of memory");
    // NaN in every float type.
    std::memset(backing, 0xff, bytes);
    machine().allocations.push_back(
        {static_cast<char *>(*result), backing, bytes, currentDevice});
    machine().allocatedBytes += bytes;
    ++machine().liveObjects;
  });
}

int aclrtFree(void *address) {
  int code = finishAnyway(__func__, [&] {
    const Allocation *found = findAllocation(address, 1);
    if (!found || found->address != address)
      violate("aclrtFree got what aclrtMalloc did not give");
    for (Stream *stream : machine().streams)
      for (const aclOpExecutor &work : stream->queue)
        if (work.touches(work, found->address, found->address + found->bytes))
          violate("aclrtFree got memory that queued work uses");
    munmap(address, found->bytes);
    std::free(found->backing);
    machine().allocatedBytes -= found->bytes;
    --machine().liveObjects;
    auto &all = machine().allocations;
    all.erase(all.begin() + (found - all.data()));
  });
  Lock lock;
  // A destructor frees with aclrtGetDevice, aclrtSynchronizeDevice and this
  // call, and can report the failure of none.
  if (machine().callsToFailure > -3)
    *machine().failure = '\0';
  return code;
}

/// Does not wait for any stream.
int aclrtMemcpy(void *target, size_t room, const void *source, size_t bytes,
                int kind) {
  return guard(__func__, ACL_ERROR_RT_DRV_INTERNAL_ERROR, [&] {
    requireDevice();
    const void *host = kind == kToDevice ? source : target;
    require((kind == kToDevice || kind == kToHost) && host && bytes != 0 &&
                bytes <= room && !findAllocation(host, 1),
            "bad argument", ACL_ERROR_INVALID_PARAM);
    if (kind == kToDevice)
      std::memcpy(resolve(target, bytes), source, bytes);
    else
      std::memcpy(target, resolve(source, bytes), bytes);
    log(kind == kToDevice ? "aclrtMemcpy:upload" : "aclrtMemcpy:download");
  });
}

int aclrtCreateStream(void **result) {
  return guard(__func__, ACL_ERROR_RT_DRV_INTERNAL_ERROR, [&] {
    requireDevice();
    *result = machine().streams.emplace_back(new Stream{currentDevice, {}});
    ++machine().liveObjects;
  });
}

int aclrtDestroyStream(void *handle) {
  return finishAnyway(__func__, [&] {
    Stream &stream = findStream(handle);
    if (!handle || !stream.queue.empty())
      violate("aclrtDestroyStream got the default stream, or a busy one");
    auto &all = machine().streams;
    for (Stream *&entry : all)
      if (entry == &stream)
        entry = all.back();
    all.pop_back();
    delete &stream;
    --machine().liveObjects;
  });
}

int aclrtSynchronizeStream(void *handle) {
  return finishAnyway(__func__, [&] { drain(findStream(handle)); });
}

int aclrtSynchronizeDevice() {
  return finishAnyway(__func__, [] {
    requireDevice();
    for (Stream *stream : machine().streams)
      if (stream->device == currentDevice)
        drain(*stream);
  });
}

} // extern "C"

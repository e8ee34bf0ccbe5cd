//===- Cann.cpp - Loading CANN, and the context on top of it --------------===//

#include "Ascend/Cann.h"

#include <climits>
#include <cstdio>
#include <dlfcn.h>
#include <iterator>
#include <optional>
#include <pthread.h>

using namespace qrt;
using namespace qrt::ascend;

static constexpr int kRepeatedInit = 100002, kNoCurrentDevice = 107002,
                     kOutOfMemory = 207001;
static constexpr int kHugePagesFirst = 0, kToDevice = 1, kToHost = 2;
static constexpr int kDeterministic = 0;

/// Older releases have every operator in the last of these.
static constexpr const char *kOperatorLibraries[] = {
    "libopapi_math.so", "libopapi_nn.so", "libopapi_transformer.so",
    "libopapi.so"};

// CANN is loaded once for the process, under the lock in loadCann.
static void *libraries[2 + std::size(kOperatorLibraries)];
static int libraryCount;
static const char *missingSymbol;
static std::optional<Cann> loaded;

const Cann &ascend::cann() { return *loaded; }

void ascend::forgetCannMessage() { cann().recentError.call(); }

void *ascend::findSymbol(const char *name, const char *suffix) {
  char symbol[64];
  std::snprintf(symbol, sizeof(symbol), "%s%s", name, suffix);
  for (int index = 0; index < libraryCount; ++index)
    if (void *address = dlsym(libraries[index], symbol))
      return address;
  return nullptr;
}

void *ascend::requireSymbol(const char *name) {
  void *address = findSymbol(name);
  if (!address && !missingSymbol)
    missingSymbol = name;
  return address;
}

static qrt_status openLibrary(DeviceContext &context, const char *name) {
  // A bare name goes through the dynamic loader's search path.
  char path[PATH_MAX];
  if (const char *home = std::getenv("ASCEND_HOME_PATH"); home && *home)
    std::snprintf(path, sizeof(path), "%s/lib64/%s", home, name);
  else
    std::snprintf(path, sizeof(path), "%s", name);
  if (void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL)) {
    libraries[libraryCount++] = library;
    return QRT_OK;
  }
  return context.refuse(
      QRT_DEVICE_ERROR,
      "cannot load %s of Huawei's CANN toolkit (%s); source the toolkit's "
      "set_env.sh, or set ASCEND_HOME_PATH to the folder that holds its lib64",
      name, dlerror());
}

static qrt_status openCann(DeviceContext &context) {
  libraryCount = 0;
  missingSymbol = nullptr;
  QRT_TRY(openLibrary(context, "libascendcl.so"));
  QRT_TRY(openLibrary(context, "libnnopbase.so"));
  int before = libraryCount;
  for (const char *name : kOperatorLibraries)
    openLibrary(context, name);
  if (libraryCount == before)
    return QRT_DEVICE_ERROR;
  *context.error = '\0';
  Cann found;
  if (missingSymbol)
    return context.refuse(QRT_DEVICE_ERROR,
                          "this CANN toolkit lacks %s; set ASCEND_HOME_PATH to "
                          "one of version 8.1 or later",
                          missingSymbol);
  loaded = found;
  return QRT_OK;
}

/// Loads CANN, unless an earlier call has. It then stays in the process.
static qrt_status loadCann(DeviceContext &context) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  qrt_status status = loaded ? QRT_OK : openCann(context);
  pthread_mutex_unlock(&mutex);
  return status;
}

/// Stands for the device of a thread that has chosen none.
static constexpr int32_t kNoDevice = -1;

static int currentDevice(int32_t &device) {
  int code = cann().getDevice.call(&device);
  if (code != kNoCurrentDevice)
    return code;
  forgetCannMessage();
  device = kNoDevice;
  return 0;
}

static int release(void *memory) {
  // Unlike cudaFree, aclrtFree does not wait for work that uses the memory.
  int waited = cann().synchronizeDevice.call();
  int freed = cann().release.call(memory);
  return waited ? waited : freed;
}

static constexpr DeviceApi kAscendApi = {
    currentDevice,
    [](int32_t device) {
      return device == kNoDevice ? 0 : cann().setDevice.call(device);
    },
    [](void *&memory, size_t bytes) {
      return cann().allocate.call(&memory, bytes, kHugePagesFirst);
    },
    release,
    [](void *target, const void *source, size_t bytes, void *) {
      return cann().memcpy.call(target, bytes, source, bytes, kToDevice);
    },
    [](void *target, const void *source, size_t bytes, void *) {
      return cann().memcpy.call(target, bytes, source, bytes, kToHost);
    },
    [](void *stream) { return cann().synchronizeStream.call(stream); },
    nullptr,
    [](int) {
      const char *message = cann().recentError.call();
      return message && *message ? message : "CANN gives no reason";
    },
    kOutOfMemory};

Context::Context() : DeviceContext(kRuntime, kAscendApi) {}

qrt_status Context::create(const qrt_device_options *options) {
  QRT_TRY(configure(options));
  QRT_TRY(loadCann(*this));
  // Another context or the host program may have been first.
  if (int code = cann().init.call(nullptr); code == kRepeatedInit)
    forgetCannMessage();
  else
    QRT_TRY(check(code, "initialize CANN"));
  uint32_t count = 0;
  QRT_TRY(check(cann().countDevices.call(&count), "find an Ascend device"));
  if (count == 0)
    return refuse(QRT_DEVICE_ERROR, "cannot find an Ascend device");
  QRT_TRY(checkDeviceNumber(count));
  DeviceScope scope(api, device);
  QRT_TRY(check(scope.error(), "select the device"));
  const float one = 1;
  QRT_TRY(unitScale.upload(*this, &one, sizeof(one)));
  open();
  return QRT_OK;
}

qrt_status Context::turnOnDeterminism() {
  // The operator's documents name the context's option, while recent releases
  // read the process's. A stricter level of the host's stays.
  for (const SystemParameters &options :
       {cann().contextOptions, cann().processOptions}) {
    int64_t level = 0;
    if (options.get.call(kDeterministic, &level) != 0)
      forgetCannMessage();
    if (level == 0)
      QRT_TRY(
          check(options.set.call(kDeterministic, 1), "turn on determinism"));
  }
  return QRT_OK;
}

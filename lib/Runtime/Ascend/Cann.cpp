//===- Cann.cpp - Loading CANN, and the context on top of it --------------===//

#include "Ascend/Cann.h"

#include <climits>
#include <cstdio>
#include <dlfcn.h>
#include <iterator>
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

namespace {
class Loader {
public:
  explicit Loader(DeviceContext &context) : context(context) {}

  qrt_status load(Cann &api);

private:
  qrt_status open(const char *name);
  qrt_status openAll();
  void *find(const char *name) const;

  template <typename Signature>
  void bind(Function<Signature> &function) {
    function.call = reinterpret_cast<Signature *>(find(function.name));
    if (!function.call && !missing)
      missing = function.name;
  }
  template <typename... Operands>
  void bind(Operator<Operands...> &op) {
    char name[64];
    std::snprintf(name, sizeof(name), "%sGetWorkspaceSize", op.name);
    op.run = reinterpret_cast<decltype(op.run)>(find(op.name));
    op.plan =
        op.run ? reinterpret_cast<decltype(op.plan)>(find(name)) : nullptr;
  }
  template <typename... Entries>
  void bindAll(Entries &...entries) {
    (bind(entries), ...);
  }

  DeviceContext &context;
  /// Empty for the dynamic loader's search path, else it ends with a slash.
  char folder[PATH_MAX] = "";
  void *libraries[2 + std::size(kOperatorLibraries)] = {};
  int libraryCount = 0;
  const char *missing = nullptr;
};
} // namespace

qrt_status Loader::open(const char *name) {
  char path[sizeof(folder) + 32];
  std::snprintf(path, sizeof(path), "%s%s", folder, name);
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

qrt_status Loader::openAll() {
  const char *home = std::getenv("ASCEND_HOME_PATH");
  if (home && *home)
    std::snprintf(folder, sizeof(folder), "%s/lib64/", home);
  QRT_TRY(open("libascendcl.so"));
  QRT_TRY(open("libnnopbase.so"));
  int before = libraryCount;
  for (const char *name : kOperatorLibraries)
    open(name);
  if (libraryCount == before)
    return QRT_DEVICE_ERROR;
  *context.error = '\0';
  return QRT_OK;
}

void *Loader::find(const char *name) const {
  for (int index = 0; index < libraryCount; ++index)
    if (void *address = dlsym(libraries[index], name))
      return address;
  return nullptr;
}

qrt_status Loader::load(Cann &api) {
  QRT_TRY(openAll());
  bindAll(api.init, api.recentError, api.countDevices, api.getDevice,
          api.setDevice, api.allocate, api.release, api.memcpy,
          api.synchronizeStream, api.synchronizeDevice, api.createTensor,
          api.createScalar, api.createInts, api.createList, api.destroyTensor,
          api.destroyScalar, api.destroyInts, api.destroyList, api.keepExecutor,
          api.destroyExecutor);
  for (SystemParameters *options : {&api.contextOptions, &api.processOptions})
    bindAll(options->get, options->set);
  bindAll(api.abs, api.round, api.trunc, api.copy, api.mul, api.div, api.add,
          api.adds, api.clamp, api.muls, api.fill, api.cast, api.nanToNum,
          api.amax, api.indexSelect, api.quantMatmulV4, api.quantMatmulV5,
          api.weightQuantMatmul, api.groupedMatmul, api.quantConvolution);
  if (!missing)
    return QRT_OK;
  return context.refuse(QRT_DEVICE_ERROR,
                        "this CANN toolkit lacks %s; set ASCEND_HOME_PATH to "
                        "one of version 8.1 or later",
                        missing);
}

static Cann loaded;

const Cann &ascend::cann() { return loaded; }

void ascend::forgetCannMessage() { loaded.recentError.call(); }

/// Loads CANN, unless an earlier call has. It then stays in the process.
static qrt_status loadCann(DeviceContext &context) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static bool isLoaded = false;
  pthread_mutex_lock(&mutex);
  qrt_status status = isLoaded ? QRT_OK : Loader(context).load(loaded);
  isLoaded = status == QRT_OK;
  pthread_mutex_unlock(&mutex);
  return status;
}

/// Stands for the device of a thread that has chosen none.
static constexpr int32_t kNoDevice = -1;

static int currentDevice(int32_t &device) {
  int code = loaded.getDevice.call(&device);
  if (code != kNoCurrentDevice)
    return code;
  forgetCannMessage();
  device = kNoDevice;
  return 0;
}

static int release(void *memory) {
  // Unlike cudaFree, aclrtFree does not wait for work that uses the memory.
  int waited = loaded.synchronizeDevice.call();
  int freed = loaded.release.call(memory);
  return waited ? waited : freed;
}

static constexpr DeviceApi kAscendApi = {
    currentDevice,
    [](int32_t device) {
      return device == kNoDevice ? 0 : loaded.setDevice.call(device);
    },
    [](void *&memory, size_t bytes) {
      return loaded.allocate.call(&memory, bytes, kHugePagesFirst);
    },
    release,
    [](void *target, const void *source, size_t bytes, void *) {
      return loaded.memcpy.call(target, bytes, source, bytes, kToDevice);
    },
    [](void *target, const void *source, size_t bytes, void *) {
      return loaded.memcpy.call(target, bytes, source, bytes, kToHost);
    },
    [](void *stream) { return loaded.synchronizeStream.call(stream); },
    nullptr,
    [](int) {
      const char *message = loaded.recentError.call();
      return message && *message ? message : "CANN gives no reason";
    },
    kOutOfMemory};

Context::Context() : DeviceContext(kRuntime, kAscendApi) {}

qrt_status Context::create(const qrt_device_options *options) {
  QRT_TRY(configure(options));
  QRT_TRY(loadCann(*this));
  // Another context or the host program may have been first.
  if (int code = loaded.init.call(nullptr); code == kRepeatedInit)
    forgetCannMessage();
  else
    QRT_TRY(check(code, "initialize CANN"));
  uint32_t count = 0;
  QRT_TRY(check(loaded.countDevices.call(&count), "find an Ascend device"));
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
       {loaded.contextOptions, loaded.processOptions}) {
    int64_t level = 0;
    if (options.get.call(kDeterministic, &level) != 0)
      forgetCannMessage();
    if (level == 0)
      QRT_TRY(
          check(options.set.call(kDeterministic, 1), "turn on determinism"));
  }
  return QRT_OK;
}

//===- Checks.cpp - The XPU double, and an XPU runtime without XFT --------===//

#include "Caller.h"
#include "qrt/xpu.h"

#include <xpu/xdnn.h>

#include <sys/wait.h>
#include <unistd.h>

using namespace qrt::test;
namespace api = baidu::xpu::api;

namespace {
struct Runtime : Caller {
  explicit Runtime(qrt_device_options options = {})
      : Caller(QRT_LAYER_CALLS_OF(qrt_xpu)) {
    options.size = sizeof(options);
    own(qrt_xpu_context_create(&options, &context));
  }

  /// y = 6 * x, for an i8 x and an i8 y of one element.
  const qrt_layer *prepareSixfold() {
    qrt_linear_desc desc = {
        sizeof(desc), kSigned, 0, {kAbsent, -INFINITY, INFINITY, kSigned}, 0};
    qrt_layer *layer = nullptr;
    ok(prepareLinear(context, &desc, Tensor(QRT_I8, {1, 1}, 3).abi(),
                     Tensor(QRT_F32, {1}, 2).abi(), nullptr, &layer));
    return keep(layer);
  }
  /// Queues `layer` on `rows` ones, and gives the place of the result.
  qrt_tensor queue(const qrt_layer *layer, int64_t rows) {
    void *base = nullptr;
    ok(arena(context, 2 * kMostRows, &base));
    qrt_tensor input = {base, QRT_I8, 2, {rows, 1}}, output = input;
    output.data = static_cast<char *>(base) + kMostRows;
    if (!hasInput) {
      qrt_tensor whole = {base, QRT_I8, 1, {kMostRows}};
      ok(qrt_xpu_upload(context, Tensor(QRT_I8, {kMostRows}, 1).abi(), &whole));
    }
    hasInput = true;
    ok(linear(context, layer, &input, nullptr, nullptr, &output));
    return output;
  }
  void requireSixes(const qrt_tensor &result) {
    Tensor host(QRT_I8, {result.shape[0], 1});
    ok(qrt_xpu_download(context, &result, host.abi()));
    requireClose(host, Tensor(QRT_I8, host.shape, 6));
  }

  static constexpr int64_t kMostRows = 1000;
  bool hasInput = false;
};
} // namespace

template <typename Body>
static void requireFailure(qrt_status status, const char *text, Body body) {
  try {
    body();
  } catch (const FailedCall &failure) {
    std::string message = failure.what();
    return require(failure.status == status &&
                       message.find(text) != std::string::npos,
                   message);
  }
  require(false, std::string("no call failed with ") + text);
}

static void checkNoDevice(Random &) {
  requireFailure(QRT_INVALID_ARGUMENT, "a device in [0, 2), but got 2",
                 [] { Runtime runtime({0, 2}); });
  setenv("QRT_DOUBLE_DEVICES", "0", 1);
  requireFailure(QRT_DEVICE_ERROR, "cannot find an XPU device",
                 [] { Runtime runtime; });
  unsetenv("QRT_DOUBLE_DEVICES");
}

static void checkOutOfMemory(Random &) {
  Runtime runtime;
  void *base = nullptr;
  runtime.fails(qrt_xpu_arena(runtime.context, int64_t(1) << 40, &base),
                QRT_OUT_OF_MEMORY, "out of memory (error 705)");
}

static void checkNoXft(Random &) {
  Runtime runtime;
  qrt_weight_quantize_desc desc = {sizeof(desc), QRT_WEIGHT_ONLY_INT8, 0};
  runtime.fails(qrt_xpu_weight_quantize(
                    runtime.context, &desc, Tensor(QRT_F32, {1, 1}).abi(),
                    Tensor(QRT_I8, {1, 1}).abi(), Tensor(QRT_F32, {1}).abi()),
                QRT_UNSUPPORTED, "unimplemented in a build without XFT");
}

/// The workspace grows while the first call is still in the caller's stream.
static void checkStreamOfOtherDevice(Random &) {
  XPUStream stream = nullptr;
  xpu_set_device(1);
  xpu_stream_create(&stream);
  xpu_set_device(0);
  {
    Runtime runtime({0, 1, nullptr, stream}), other;
    const qrt_layer *layer = runtime.prepareSixfold();
    runtime.queue(layer, 1);
    runtime.requireSixes(runtime.queue(layer, Runtime::kMostRows));
    requireFailure(QRT_INVALID_ARGUMENT, "a layer on device 0",
                   [&] { other.queue(layer, 1); });
  }
  int device = -1;
  xpu_current_device(&device);
  require(device == 0, "the caller's device changed");
  xpu_stream_destroy(stream);
}

static void checkGivenWorkspace(Random &) {
  Runtime gauge({0, 0, nullptr, nullptr, nullptr, 0, QRT_DEVICE_MEASURE_ONLY});
  const qrt_layer *layer = gauge.prepareSixfold();
  gauge.queue(layer, 100);
  int64_t bytes = qrt_xpu_context_workspace_bytes(gauge.context);
  void *workspace = nullptr;
  xpu_malloc(&workspace, bytes);
  Runtime runtime({0, 0, nullptr, nullptr, workspace, bytes});
  runtime.requireSixes(runtime.queue(layer, 100));
  requireFailure(QRT_OUT_OF_MEMORY, "expected a workspace",
                 [&] { runtime.queue(layer, Runtime::kMostRows); });
  xpu_free(workspace);
}

template <typename Body>
static void requireDeath(const char *misuse, Body body) {
  std::fflush(stdout);
  pid_t child = fork();
  if (child == 0) {
    close(STDERR_FILENO);
    body();
    std::exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  require(status != 0, std::string("the double allowed ") + misuse);
}

static void checkStrictness(Random &) {
  requireDeath("a leak", [] { api::create_context(); });
  api::Context *context = api::create_context();
  void *memory = nullptr;
  xpu_malloc(&memory, sizeof(float));
  auto *device = static_cast<float *>(memory);
  float host = 0;
  requireDeath("a read by the host",
               [&] { std::_Exit(0 * *static_cast<volatile char *>(memory)); });
  require(api::constant(context, &host, 1, 1.0f) == api::INVALID_PARAM &&
              api::constant(context, device, 2, 1.0f) == api::INVALID_PARAM &&
              api::constant(context, device, 0, 1.0f) == api::INVALID_PARAM &&
              xpu_memcpy(device, &host, sizeof(host), XPU_DEVICE_TO_HOST) != 0,
          "the double allowed a bad address or size");

  api::constant(context, device, 1, 1.0f);
  xpu_memcpy(&host, device, sizeof(host), XPU_DEVICE_TO_HOST);
  require(std::isnan(host), "work ran before the wait");
  requireDeath("a free under queued work", [&] {
    xpu_free(device);
    xpu_wait();
    std::_Exit(0);
  });
  xpu_wait();
  xpu_memcpy(&host, device, sizeof(host), XPU_DEVICE_TO_HOST);
  require(host == 1, "work did not run at the wait");
  xpu_free(device);
  api::destroy_context(context);
}

int main(int argc, char **argv) {
  return !runChecks({{"no-device", 1, checkNoDevice},
                     {"out-of-memory", 1, checkOutOfMemory},
                     {"no-xft", 1, checkNoXft},
                     {"stream", 1, checkStreamOfOtherDevice},
                     {"given-workspace", 1, checkGivenWorkspace},
                     {"strictness", 1, checkStrictness}},
                    {argv + 1, argv + argc});
}

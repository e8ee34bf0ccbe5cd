//===- Context.cpp - The XPU runtime's context ----------------------------===//

#include "XPU/Context.h"

#include <xpu/runtime.h>

using namespace qrt;
using namespace qrt::xpu;

// A copy blocks, and ignores the stream.
static constexpr DeviceApi kXpuApi = {
    [](int32_t &device) { return xpu_current_device(&device); },
    [](int32_t device) { return xpu_set_device(device); },
    [](void *&memory, size_t bytes) { return xpu_malloc(&memory, bytes); },
    [](void *memory) { return xpu_free(memory); },
    [](void *target, const void *source, size_t bytes, void *) {
      return xpu_memcpy(target, source, bytes, XPU_HOST_TO_DEVICE);
    },
    [](void *target, const void *source, size_t bytes, void *) {
      return xpu_memcpy(target, source, bytes, XPU_DEVICE_TO_HOST);
    },
    [](void *stream) { return xpu_wait(XPUStream(stream)); },
    /*isCapturing=*/nullptr,
    [](int code) { return xpu_strerror(code); },
    XPUERR_NOMEM};

Context::Context() : DeviceContext(kRuntime, kXpuApi) {}

Context::~Context() {
  if (!operators)
    return;
  DeviceScope scope(api, device);
  xdnn::destroy_context(operators);
}

qrt_status Context::create(const qrt_device_options *options) {
  QRT_TRY(configure(options));
  int count = 0;
  QRT_TRY(check(xpu_device_count(&count), "find an XPU device"));
  if (count == 0)
    return refuse(QRT_DEVICE_ERROR,
                  "cannot find an XPU device: the driver reports none");
  QRT_TRY(checkDeviceNumber(count));
  DeviceScope scope(api, device);
  QRT_TRY(check(scope.error(), "select the device"));
  operators = xdnn::create_context();
  if (!operators)
    return refuse(QRT_DEVICE_ERROR, "cannot start XDNN: create_context failed");
  operators->set_stream(XPUStream(stream));
  open();
  return QRT_OK;
}

qrt_status Context::checkOperator(int code, const char *name) {
  auto report = [&](qrt_status status, const char *reason) {
    return refuse(status, "cannot run %s: %s (error %d)", name, reason, code);
  };
  switch (code) {
  case xdnn::SUCCESS:
    return QRT_OK;
  case xdnn::INVALID_PARAM:
    return report(QRT_DEVICE_ERROR, "XDNN rejects its arguments");
  case xdnn::NO_ENOUGH_WORKSPACE:
    return report(QRT_OUT_OF_MEMORY, "XDNN lacks scratch memory");
  case xdnn::NOT_IMPLEMENT:
    return report(QRT_UNSUPPORTED, "it is unimplemented on this device");
  default:
    return report(QRT_DEVICE_ERROR, "XDNN failed");
  }
}

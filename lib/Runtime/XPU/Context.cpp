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

Context::Context() : DeviceContext(kMaker, kXpuApi) {}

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

int32_t qrt_xpu_abi_version() { return QRT_ABI_VERSION; }

qrt_status qrt_xpu_context_create(const qrt_device_options *options,
                                  qrt_context **result) {
  return createContext<Context>(options, result);
}

void qrt_xpu_context_destroy(qrt_context *context) {
  delete castHandle<Context>(context);
}

const char *qrt_xpu_context_error(const qrt_context *context) {
  return contextError(context);
}

int64_t qrt_xpu_context_workspace_bytes(const qrt_context *context) {
  return neededWorkspace<Context>(context);
}

qrt_status qrt_xpu_synchronize(qrt_context *context) {
  return synchronizeCall(Context::kMaker, context);
}

qrt_status qrt_xpu_arena(qrt_context *context, int64_t bytes, void **base) {
  return arenaCall(Context::kMaker, context, bytes, base);
}

qrt_status qrt_xpu_upload(qrt_context *context, const qrt_tensor *host,
                          const qrt_tensor *device) {
  return uploadCall(Context::kMaker, context, host, device);
}

qrt_status qrt_xpu_download(qrt_context *context, const qrt_tensor *device,
                            const qrt_tensor *host) {
  return downloadCall(Context::kMaker, context, device, host);
}

qrt_status qrt_xpu_constant_prepare(qrt_context *context,
                                    const qrt_tensor *host,
                                    qrt_constant **constant) {
  return constantPrepareCall(Context::kMaker, context, host, constant);
}

void *qrt_xpu_constant_data(const qrt_constant *constant) {
  return constant ? constant->memory.data() : nullptr;
}

void qrt_xpu_constant_destroy(qrt_constant *constant) { delete constant; }

//===- OffloadEntryPoints.inc - Calls that move tensors ---------*- C++ -*-===//
//
// Device/EntryPoints.inc, and the calls of an accelerator to which a model on
// the CPU offloads single layers.
//
//===----------------------------------------------------------------------===//

#include "Device/EntryPoints.inc"

struct qrt_constant : qrt::Allocated {
  qrt::DeviceBuffer memory;
};

static qrt_status copyTensor(qrt_context *handle, const char *name,
                             decltype(&DeviceContext::upload) copy,
                             const qrt_tensor *source,
                             const qrt_tensor *target) {
  auto body = [&](Context &context, const Checker &check) {
    QRT_TRY(check.wellFormed("the source", source));
    QRT_TRY(check.tensor("the target", target, *source));
    return (context.*copy)(target->data, source->data, countBytes(*source));
  };
  return runCall<Context>(handle, name, body);
}

qrt_status QRT_CALL(upload)(qrt_context *handle, const qrt_tensor *host,
                            const qrt_tensor *device) {
  return copyTensor(handle, "upload", &DeviceContext::upload, host, device);
}

qrt_status QRT_CALL(download)(qrt_context *handle, const qrt_tensor *device,
                              const qrt_tensor *host) {
  return copyTensor(handle, "download", &DeviceContext::download, device, host);
}

qrt_status QRT_CALL(constant_prepare)(qrt_context *handle,
                                      const qrt_tensor *host,
                                      qrt_constant **result) {
  if (result)
    *result = nullptr;
  auto body = [&](Context &context, const Checker &check) -> qrt_status {
    QRT_TRY(check.present("a place for the constant", result));
    QRT_TRY(check.wellFormed("the constant", host));
    std::unique_ptr<qrt_constant> constant(new qrt_constant);
    if (!constant)
      return context.refuse(QRT_OUT_OF_MEMORY, "cannot allocate a constant");
    QRT_TRY(constant->memory.upload(context, host));
    *result = constant.release();
    return QRT_OK;
  };
  return runCall<Context>(handle, "constant_prepare", body);
}

void *QRT_CALL(constant_data)(const qrt_constant *constant) {
  return constant ? constant->memory.data() : nullptr;
}

void QRT_CALL(constant_destroy)(qrt_constant *constant) { delete constant; }

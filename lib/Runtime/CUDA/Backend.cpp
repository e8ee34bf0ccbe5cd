//===- Backend.cpp - Compiled models on CUDA ------------------------------===//

#include "Deploy/Backend.h"
#include "CUDA/Context.h"

namespace qrt::deploy {

// Values of DLDeviceType.
enum { kCuda = 2, kCudaManaged = 13 };

qrt_status openContext(const Placement &placement, qrt_context *&context) {
  qrt_device_options options = {};
  options.size = sizeof(options);
  options.device = placement.device;
  options.stream = placement.stream;
  return qrt_cuda_context_create(&options, &context);
}

void closeContext(qrt_context *context) { qrt_cuda_context_destroy(context); }

qrt_status makeCalls(qrt_context &, qrt_status (*run)(void *), void *data) {
  return run(data);
}

qrt_status finishWork(qrt_context &context) {
  return qrt_cuda_synchronize(&context);
}

DlDevice getDevice(const qrt_context &context) {
  return {kCuda, context.device};
}

qrt_status checkDevice(const qrt_context &context, const Checker &check,
                       const char *name, DlDevice device) {
  int32_t own = context.device;
  if (device.device_type == kCudaManaged ||
      (device.device_type == kCuda && device.device_id == own))
    return QRT_OK;
  return check.reject("expected %s to be on CUDA device %d, but got device "
                      "type %d with number %d",
                      name, own, device.device_type, device.device_id);
}

bool lendsMemory(qrt_context &context, const void *data) {
  return static_cast<cuda::Context &>(context).isInArena(data);
}

} // namespace qrt::deploy

//===- Backend.cpp - Compiled models on the CPU ---------------------------===//

#include "Deploy/Backend.h"
#include "CPU/Context.h"

namespace qrt::deploy {

// Values of DLDeviceType.
enum { kCpu = 1, kCudaHost = 3, kRocmHost = 11 };

qrt_status openContext(const Placement &placement, qrt_context *&context) {
  qrt_context_options options = {sizeof(options), placement.threads, nullptr};
  QRT_TRY(qrt_cpu_context_create(&options, &context));
  if (placement.device == 0)
    return QRT_OK;
  return context->fail(QRT_INVALID_ARGUMENT,
                       "the model was compiled for the CPU, which has no "
                       "device %d",
                       placement.device);
}

void closeContext(qrt_context *context) { qrt_cpu_context_destroy(context); }

qrt_status makeCalls(qrt_context &context, qrt_status (*run)(void *),
                     void *data) {
  return qrt_cpu_keep_threads(&context, run, data);
}

qrt_status finishWork(qrt_context &) { return QRT_OK; }

DlDevice getDevice(const qrt_context &) { return {kCpu, 0}; }

qrt_status checkDevice(const qrt_context &, const Checker &check,
                       const char *name, DlDevice device) {
  int type = device.device_type;
  if (type == kCpu || type == kCudaHost || type == kRocmHost)
    return QRT_OK;
  return check.reject("expected %s to be on the CPU, but got device type %d",
                      name, type);
}

bool lendsMemory(qrt_context &context, const void *data) {
  const cpu::Context &own = cpu::unwrap(&context);
  return own.arena.contains(data) || own.outputCopies.contains(data);
}

} // namespace qrt::deploy

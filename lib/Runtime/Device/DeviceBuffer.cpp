//===- DeviceBuffer.cpp - Memory on an accelerator ------------------------===//

#include "Device/DeviceBuffer.h"
#include "Device/DeviceContext.h"

#include <cinttypes>
#include <cstdio>

using namespace qrt;

qrt_status DeviceBuffer::allocate(DeviceContext &context, int64_t bytes) {
  release();
  if (bytes == 0)
    return QRT_OK;
  api = &context.api;
  device = context.device;
  void *allocated = nullptr;
  if (int code = api->allocate(allocated, bytes)) {
    char action[48];
    std::snprintf(action, sizeof(action), "allocate %" PRId64 " bytes", bytes);
    return context.check(code, action);
  }
  memory = allocated;
  capacity = bytes;
  return QRT_OK;
}

qrt_status DeviceBuffer::upload(DeviceContext &context, const void *source,
                                int64_t bytes) {
  QRT_TRY(allocate(context, bytes));
  if (bytes == 0)
    return QRT_OK;
  QRT_TRY(context.check(api->upload(memory, source, bytes, context.stream),
                        "upload"));
  return context.wait();
}

qrt_status DeviceBuffer::upload(DeviceContext &context,
                                const qrt_tensor *source) {
  return source ? upload(context, source->data, countBytes(*source)) : QRT_OK;
}

void DeviceBuffer::release() {
  if (!memory)
    return;
  DeviceScope scope(*api, device);
  api->release(memory);
  memory = nullptr;
  capacity = 0;
}

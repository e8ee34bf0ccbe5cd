//===- runtime.h - A double of the XPU's runtime, XRE -----------*- C++ -*-===//

#ifndef QRT_DOUBLE_XPU_RUNTIME_H
#define QRT_DOUBLE_XPU_RUNTIME_H

#include <cstdint>

extern "C" {

using XPUStream = void *;

enum XPUError_t {
  XPU_SUCCESS = 0,
  XPUERR_INVALID_DEVICE = 701,
  XPUERR_NODEV = 703,
  XPUERR_NOMEM = 705,
  XPUERR_INVALID_PARAM = 707,
  XPUERR_KEXCEPTION = 714,
  XPUERR_BUSY = 716,
  XPUERR_DMAABORT = 809,
};
enum XPUMemoryKind { XPU_MEM_MAIN = 0 };
enum XPUMemcpyKind { XPU_DEVICE_TO_HOST = 0, XPU_HOST_TO_DEVICE = 1 };

const char *xpu_strerror(int code);
int xpu_device_count(int *count);
int xpu_set_device(int device);
int xpu_current_device(int *device);
int xpu_malloc(void **memory, uint64_t bytes,
               XPUMemoryKind kind = XPU_MEM_MAIN);
int xpu_free(void *memory);
int xpu_memcpy(void *target, const void *source, uint64_t bytes,
               XPUMemcpyKind kind);
int xpu_stream_create(XPUStream *stream);
int xpu_stream_destroy(XPUStream stream);
int xpu_wait(XPUStream stream = nullptr);
}

#endif // QRT_DOUBLE_XPU_RUNTIME_H

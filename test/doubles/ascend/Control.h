//===- Control.h - What Ascend's tests ask of the CANN double ---*- C++ -*-===//

#ifndef QRT_TEST_ASCEND_CONTROL_H
#define QRT_TEST_ASCEND_CONTROL_H

#include <cstddef>
#include <cstdint>

namespace cann {

/// How often an operator or a copy has run, by its name in the log.
int64_t countRuns(const char *name);
int64_t allocatedBytes();

} // namespace cann

extern "C" {
int aclrtGetDevice(int32_t *device);
int aclrtSetDevice(int32_t device);
int aclrtGetSysParamOpt(int option, int64_t *level);
int aclrtSetSysParamOpt(int option, int64_t level);
int aclrtCtxSetSysParamOpt(int option, int64_t level);
int aclrtMalloc(void **result, size_t bytes, int policy);
int aclrtFree(void *address);
int aclrtMemcpy(void *target, size_t room, const void *source, size_t bytes,
                int kind);
int aclrtCreateStream(void **result);
int aclrtDestroyStream(void *handle);
}

#endif // QRT_TEST_ASCEND_CONTROL_H

//===- dltensor.h - DLPack's tensor, with or without dlpack.h -----*- C -*-===//

#ifndef QRT_DLTENSOR_H
#define QRT_DLTENSOR_H

#include <stdint.h>

#ifdef DLPACK_DLPACK_H_
typedef DLTensor qrt_dltensor;
#else
/// Has the layout of DLTensor, and is DLTensor if dlpack.h is included first.
typedef struct qrt_dltensor {
  void *data;
  struct {
    /// 1 for the CPU.
    int32_t device_type;
    int32_t device_id;
  } device;
  int32_t ndim;
  struct {
    /// 0 for signed integers, 1 unsigned, 2 float, 4 bfloat, 6 bool.
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
  } dtype;
  int64_t *shape;
  /// In elements. Null means dense and row-major.
  int64_t *strides;
  uint64_t byte_offset;
} qrt_dltensor;
#endif

#endif // QRT_DLTENSOR_H
